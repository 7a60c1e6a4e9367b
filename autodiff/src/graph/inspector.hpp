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
  virtual bool skips(const Node& node) const = 0;

  Graph& graph() const { return graph_; }

 private:
  Graph& graph_;
  Temporarily<Inspector*> installed_;
};

}  // namespace dodiff::detail
