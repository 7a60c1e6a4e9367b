// Reverse and forward mode over a region. Both add nodes, so call them in a Transaction.
#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The gradients, with respect to `xs`, of the region's results weighted by `cotangents` (by ones, if there
/// are none). Each is a new variable.
SDVariables backpropagate(const Region& region, const SDVariables& cotangents, const VariableList& xs);

/// The derivatives of the region's results, when each of `xs` moves along its tangent.
SDVariables pushForward(const Region& region, const VariableList& xs, const SDVariables& tangents);

}  // namespace dodiff::detail
