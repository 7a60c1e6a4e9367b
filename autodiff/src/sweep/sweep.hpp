// The reverse sweep.
#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// Adds the nodes that compute the gradients, with respect to `xs`, of the region's results weighted by
/// `cotangents` (by ones, if there are none). Each gradient is a new variable. Call it in a Transaction.
SDVariables backpropagate(const Region& region, const SDVariables& cotangents, const VariableList& xs);

/// What a gradient is the sum of, by the sweep that began when the graph had `firstNode` nodes.
SDVariables termsOf(const SDVariable& gradient, std::size_t firstNode);

}  // namespace dodiff::detail
