// The reference evaluator: each op's forward in turn, with no pass.
#pragma once

#include "program/program.hpp"

namespace dodiff::detail {

/// The graph must be locked. The arrays are the caller's own.
std::vector<NDArray> evaluateReference(const Graph& graph, const VariableList& outputs,
                                       const Bindings& bindings);

}  // namespace dodiff::detail
