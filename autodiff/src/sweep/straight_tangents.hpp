// Forward mode through code with no loop or branch, from two reverse sweeps. The first makes J^T u for a
// stand-in u. That is linear in u, so its own vjp with respect to u, weighted by the tangent t, is J t, and
// does not read u.
#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The tangents of the results, which the nodes compute from `xs`. One that is zero may be an empty handle.
SDVariables straightTangents(const std::vector<const Node*>& nodes, const VariableList& results,
                             const VariableList& xs, const SDVariables& tangents);

}  // namespace dodiff::detail
