#pragma once

#include "arrays/array_entry.hpp"

namespace dodiff::detail {

/// The arrays of a file in any format that loadArrays reads. Its errors do not name the file.
ArrayEntries entriesIn(const std::filesystem::path& path);

}  // namespace dodiff::detail
