#pragma once

#include <algorithm>
#include <cstddef>

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// Nodes that are taken out of their graph again, unless something has been added after them. Unlike a
/// Transaction, it does not keep the graph locked. No plan of them may outlive it.
class TemporaryNodes {
 public:
  /// They are all that is added from now until close(). The graph must stay locked meanwhile.
  explicit TemporaryNodes(Graph& graph) : graph_(graph.shared_from_this()), start_(graph.mark()) {}
  TemporaryNodes(const TemporaryNodes&) = delete;
  TemporaryNodes& operator=(const TemporaryNodes&) = delete;

  ~TemporaryNodes() {
    const auto lock = graph_->lock();
    if (lastingCount() == start_.variables) graph_->truncate(start_);
  }

  void close() { end_ = graph_->variables().size(); }

  /// Counts what `add` adds among them, unless something else has come between.
  template <class Add>
  void extend(const Add& add) {
    const bool isLast = end_ == graph_->variables().size();
    add();
    if (isLast) close();
  }

  std::size_t countBefore() const { return start_.variables; }

  /// How many variables the graph would be left with now.
  std::size_t lastingCount() const {
    const auto& variables = graph_->variables();
    const auto isNeeded = [&](const auto& variable) { return isWritable(*variable) || variable->id >= end_; };
    return std::any_of(variables.begin() + start_.variables, variables.end(), isNeeded) ? variables.size()
                                                                                        : start_.variables;
  }

 private:
  std::shared_ptr<Graph> graph_;
  Graph::Mark start_;
  std::size_t end_ = SIZE_MAX;
};

}  // namespace dodiff::detail
