#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

class Graph;

/// Throws unless they are distinct vars of the graph.
void requireTrainable(const Graph& graph, const SDVariables& variables);

/// The `chosen` ones, or by default all the vars that a gradient of the loss reaches.
SDVariables variablesToTrain(const SDVariable& loss, const VariableChoice& chosen);

}  // namespace dodiff::detail
