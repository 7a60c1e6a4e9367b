#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff::detail {

void registerBroadcastFamily(OpRegistry& registry);
void registerBiasAdd(OpRegistry& registry);

}  // namespace dodiff::detail
