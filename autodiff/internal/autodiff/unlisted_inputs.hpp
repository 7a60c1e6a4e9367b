#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// Throws if a gradient of the region would have to reach one of `xs` through the value of a custom gradient,
/// past the inputs that its rule gives gradients to. Also throws if one of `xs` is pinned by a premise, or
/// lies inside a body.
void requireListedInputs(const Region& region, const VariableList& xs);

}  // namespace dodiff::detail
