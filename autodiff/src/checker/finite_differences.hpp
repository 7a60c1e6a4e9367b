// Comparing a region's symbolic derivatives with numerical ones.
#pragma once

#include "dodiff/autodiff/gradient_check.hpp"

#include "planner/program.hpp"

namespace dodiff::detail {

struct Comparison {
  std::int64_t checkedCount = 0;
  std::int64_t inconclusiveCount = 0;
  std::vector<GradMismatch> mismatches;
};

/// Checks the derivatives of `results` with respect to `inputs`, order by order until one fails.
/// The variables in `bindings` are the region's parameters. Adds nodes, so call it in a Transaction.
Comparison compareWithDifferences(Graph& graph, const VariableList& results, VariableList inputs,
                                  Bindings bindings, const GradCheckOptions& options);

}  // namespace dodiff::detail
