#pragma once

#include <utility>

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// While a graph is locked and has one, it stands in for the reference evaluator inside regions, and can keep
/// the sweep from going back through a node.
class Inspector {
 public:
  explicit Inspector(Graph& graph) : graph_(graph), outer_(std::exchange(graph.inspector, this)) {}
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  virtual ~Inspector() { graph_.inspector = outer_; }

  virtual std::vector<NDArray> evaluate(const VariableList& results, const Bindings& bindings) = 0;
  virtual bool skips(const Node& node) const = 0;

  Graph& graph() const { return graph_; }

 private:
  Graph& graph_;
  Inspector* outer_;
};

}  // namespace dodiff::detail
