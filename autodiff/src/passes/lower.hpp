// From a graph to a Program. The graph must be locked.
#pragma once

#include "program/program.hpp"

namespace dodiff::detail {

/// Throws if there is no placeholder of that name.
const Variable& placeHolderNamed(const Graph& graph, const std::string& name);

Bindings bindFeeds(const Graph& graph, const Arrays& feeds);

/// Arrays with types but no data.
Bindings bindTypes(const VariableList& parameters, std::span<const TensorType> types);

/// Makes ops act as in training, but for tracking statistics.
void bindTraining(const Graph& graph, Bindings& bindings);

/// The targets that are vars, and not states.
VariableList varsWrittenBy(const Graph& graph, const std::vector<Update>& updates);

/// Infers every shape from the bindings, and keeps the nodes whose values are needed.
Program lower(const Graph& graph, const VariableList& outputs, const Bindings& bindings,
              const std::vector<Update>& updates = {}, bool training = false);

}  // namespace dodiff::detail
