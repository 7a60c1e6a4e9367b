#pragma once

#include <filesystem>

namespace dodiff::detail {

/// Whether the file starts as one that loadArrays reads.
bool holdsArrays(const std::filesystem::path& path);

}  // namespace dodiff::detail
