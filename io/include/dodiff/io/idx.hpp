#pragma once

#include <filesystem>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

/// Reads an IDX file, the format of MNIST, plain or gzipped whatever its name. 16-bit integers become Int32.
/// A file that is cut, damaged, or longer than its header says is an error.
NDArray loadIdx(const std::filesystem::path& path);

}  // namespace dodiff
