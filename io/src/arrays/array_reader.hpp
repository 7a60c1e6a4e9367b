#pragma once

#include "dodiff/io/array_files.hpp"

namespace dodiff::detail {

/// loadArrays, with errors that do not name the file.
Arrays readArrayFile(const std::filesystem::path& path, const LoadArraysOptions& options);

}  // namespace dodiff::detail
