// Ops that move elements. Those that only relabel them, such as reshape, are among the primitives.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// Axis i of the result is axis `order[i]` of x.
SDVariable permute(const Argument& x, const Axes& order);

/// Reverses the axes.
SDVariable transpose(const Argument& x);

}  // namespace dodiff
