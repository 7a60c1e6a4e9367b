// Forward mode. The sweep goes from the xs to the results, and stops at each loop or branch. That becomes
// another, which takes tangents beside its values, and so stores nothing:
//
//   h[t+1] = tanh(w * h[t])
//   dh[t+1] = (1 - h[t+1]^2) * (dw * h[t] + w * dh[t])
//
// The straight code between two of them is taken in one piece: see straight_tangents.hpp.
#pragma once

#include "regions/region_op.hpp"

namespace dodiff::detail {

/// pushForward, without the checks that concern the whole graph.
SDVariables sweepForward(const Region& region, const VariableList& xs, const SDVariables& tangents);

/// The tangents of a loop's or a branch's `wanted` outputs, from those of its arguments. An empty handle
/// stands for zeros.
SDVariables regionTangents(const ControlFlowOp& op, const SDVariables& tangents, const ArgSet& wanted);

}  // namespace dodiff::detail
