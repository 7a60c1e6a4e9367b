// Running ops' own forward kernels: for the reference evaluator, and to fold constants.
#pragma once

#include "planner/program.hpp"

namespace dodiff::detail {

/// Calls forward, and throws if that replaced an output instead of filling it.
void callForward(const DifferentialFunction& op, const std::vector<NDArray>& inputs,
                 const std::vector<NDArray>& outputs);

/// Computes now what depends on constants and shapes alone, unless it would be much larger than they are.
void foldConstants(Program& program);

/// The graph must be locked. The arrays are the caller's own.
std::vector<NDArray> evaluateReference(const Graph& graph, const VariableList& outputs,
                                       const Bindings& bindings);

}  // namespace dodiff::detail
