#pragma once

#include "arrays/safetensors.hpp"

namespace dodiff::detail {

/// readModel, but with the arrays left in the file.
Safetensors openModel(const std::filesystem::path& path);

}  // namespace dodiff::detail
