#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// While a graph is locked and has one, it stands in for the reference evaluator inside regions, and can keep
/// the sweep from going back through a node.
class Inspector {
 public:
  explicit Inspector(Graph& graph) : graph_(graph), installed_(graph.scope().inspector, this) {}
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  virtual ~Inspector() = default;

  virtual std::vector<NDArray> evaluate(const VariableList& results, const Bindings& bindings) = 0;

  /// The same for a solver's body, whose own choices, such as to take another step, do not bend its result.
  virtual std::vector<NDArray> evaluateSolver(const VariableList& results, const Bindings& bindings) = 0;
  virtual bool skips(const Node& node) const = 0;

  Graph& graph() const { return graph_; }

 private:
  Graph& graph_;
  Temporarily<Inspector*> installed_;
};

}  // namespace dodiff::detail
