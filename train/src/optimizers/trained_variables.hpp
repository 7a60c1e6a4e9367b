#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// What the loss reads by `gather`, and in no other way.
VariableSet onlyGathered(const SDVariable& loss);

}  // namespace dodiff::detail
