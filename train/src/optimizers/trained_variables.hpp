#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

class Graph;

/// Throws unless they are distinct vars of the graph.
void requireTrainable(const Graph& graph, const SDVariables& variables);

/// The vars that a gradient of the loss reaches: all of them, or the `chosen` ones, which must be among them.
SDVariables variablesToTrain(const SDVariable& loss, const VariableChoice& chosen);

}  // namespace dodiff::detail
