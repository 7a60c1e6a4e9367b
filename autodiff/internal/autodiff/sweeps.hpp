// Reverse and forward mode over a region. A sweep adds nodes, so call it in a Transaction.
#pragma once

#include <optional>
#include <utility>

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The gradients, with respect to `xs`, of the region's results weighted by `cotangents` (by ones, if there
/// are none). Each is a new variable.
SDVariables backpropagate(const Region& region, const SDVariables& cotangents, const VariableList& xs);

/// The derivatives of the region's results, when each of `xs` moves along its tangent.
SDVariables pushForward(const Region& region, const VariableList& xs, const SDVariables& tangents);

/// For a loop or a branch of which these arguments move: its body, and the parameters that then do.
std::optional<std::pair<Region, VariableList>> movingBodyOf(const Node& node, const ArgSet& arguments);

}  // namespace dodiff::detail
