// Where ops have infinite slopes, for the sweep to tell a masked zero from a chance zero there.
#pragma once

#include "autodiff/kernel.hpp"

namespace dodiff::detail {

/// That of an op whose result is infinite at its singular points, such as a logarithm.
Singularity atInfiniteResults();

/// Of an op that is singular where `x` is 0: with a result of 0 as sqrt, or an infinite one as 1 / x. None if
/// the graph shows that x has no slope, or is positive, as a sum of squares with an epsilon is.
Singularity rootAtZeroOf(const SDVariable& x, int order = 1);
Singularity poleAtZeroOf(const SDVariable& x);

}  // namespace dodiff::detail
