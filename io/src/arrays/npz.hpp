// A zip archive of .npy files.
#pragma once

#include "io/array_entry.hpp"

namespace dodiff::detail {

ArrayEntries npzEntries(const InputFile& file);
void writeNpz(const Arrays& arrays, const std::filesystem::path& path, bool compress);

}  // namespace dodiff::detail
