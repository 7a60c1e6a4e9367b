// Each file of primitives registers its own.
#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff::detail {

void registerBroadcasting(OpRegistry& registry);
void registerCast(OpRegistry& registry);
void registerChain(OpRegistry& registry);
void registerViews(OpRegistry& registry);

}  // namespace dodiff::detail
