// Masked zeros and chance zeros.
//
// `chain` takes any zero factor as a mask, even against an infinite slope. That is right for the side of a
// `where` that was not chosen. It is wrong where a smooth slope merely passes through 0: at s = 0,
// cos(sqrt(s)) has the slope -sin(0) * inf, which is -1/2 and not 0.
//
// The two differ nearby. Move the result of the sqrt a little off 0, and keep every comparison as it was, and
// the sqrt's own slope too. A masked zero is then still 0, but a chance zero is not, and lets the infinity
// through. So where a run meets a singular point, it computes the derivatives a second time in that way. What
// is not finite in that trial is NaN in the result. An infinite result, as in exp(log(s)), is moved likewise.
#pragma once

#include "sweep/twins.hpp"

namespace dodiff::detail {

/// The derivatives, with that trial added if they can need one. They were made by a sweep over a region with
/// these parameters, which began when the graph had `firstNode` nodes.
SDVariables guardedAgainstChanceZeros(const SDVariables& derivatives, const VariableSet& parameters,
                                      std::size_t firstNode, const Twins& twins = {});

/// For a loop's step in forward mode: the same for a chance zero that meets an infinite slope of the step
/// before. `carries` are those that a singular op gives, and `started` is 0 in the first step and then 1.
SDVariables guardedAcrossSteps(const SDVariables& derivatives, const VariableSet& parameters,
                               std::size_t firstNode, const VariableList& carries, const SDVariable& started);

}  // namespace dodiff::detail
