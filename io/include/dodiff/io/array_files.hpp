// NumPy's .npy and .npz files, and .safetensors files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

/// How much of a file loadArrays reads.
struct LoadArraysOptions {
  std::vector<std::string> names = {};             // the arrays to read; if none, all
  std::int64_t maxBytes = std::int64_t{16} << 30;  // of memory for them all; more is refused
};

/// The file's content tells its format. The array of a .npy file is named after the file. A type that dodiff
/// lacks is widened: float16 and bfloat16 to Float32, 16-bit integers to Int32, and unsigned ones to Int64.
Arrays loadArrays(const std::filesystem::path& path, const LoadArraysOptions& options = {});

/// The same for a file that holds one array.
NDArray loadArray(const std::filesystem::path& path, const LoadArraysOptions& options = {});

/// How saveArrays stores the arrays.
struct SaveArraysOptions {
  bool compress = false;  // a .npz file
};

/// The path's extension tells the format. An earlier file at that path stays whole until the new one is.
void saveArrays(const Arrays& arrays, const std::filesystem::path& path,
                const SaveArraysOptions& options = {});
/// The same for one array, which is named after the file.
void saveArray(const NDArray& array, const std::filesystem::path& path,
               const SaveArraysOptions& options = {});

}  // namespace dodiff
