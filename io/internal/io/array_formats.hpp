#pragma once

#include <filesystem>

#include "io/array_entry.hpp"

namespace dodiff::detail {

/// Whether the file starts as one that loadArrays reads.
bool holdsArrays(const std::filesystem::path& path);

/// The arrays of a file in any format that loadArrays reads. Its errors do not name the file.
ArrayEntries entriesIn(const std::filesystem::path& path);

}  // namespace dodiff::detail
