// A zip archive of .npy files.
#pragma once

#include "dodiff/io/array_files.hpp"

#include "io/files.hpp"

namespace dodiff::detail {

Arrays readNpz(const InputFile& file, const LoadArraysOptions& options);
void writeNpz(const Arrays& arrays, const std::filesystem::path& path, bool compress);

}  // namespace dodiff::detail
