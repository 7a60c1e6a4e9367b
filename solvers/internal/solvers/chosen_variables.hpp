#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// Throws unless they are distinct vars of the graph.
void requireTrainable(const Graph& graph, const SDVariables& variables);

/// The vars that a gradient of the loss reaches: all of them, or the `chosen` ones, which must be among them.
SDVariables variablesToTrain(const SDVariable& loss, const VariableChoice& chosen);

/// The nodes that the losses take, those in bodies too.
std::vector<const Node*> nodesBehind(const SDVariables& losses);

}  // namespace dodiff::detail
