#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff::detail {

/// Registers this module's ops.
void registerCatalogue(OpRegistry& registry);

}  // namespace dodiff::detail
