#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff::detail {

void registerSolvers(OpRegistry& registry);

}  // namespace dodiff::detail
