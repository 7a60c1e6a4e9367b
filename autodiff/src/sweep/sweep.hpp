// The reverse sweep.
#pragma once

#include "autodiff/sweeps.hpp"

namespace dodiff::detail {

/// The bare sweep, back through these nodes alone. A gradient that nothing reaches is an empty handle.
SDVariables sweepBack(const std::vector<const Node*>& nodes, const VariableList& results,
                      const SDVariables& cotangents, const VariableList& xs);

/// What a gradient is the sum of, by the sweep that began when the graph had `firstNode` nodes.
SDVariables termsOf(const SDVariable& gradient, std::size_t firstNode);

/// Throws unless the variable is floating or complex.
void requireDifferentiable(const Variable* variable);

}  // namespace dodiff::detail
