#pragma once

#include <utility>

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// What a sweep is for. Forward mode is two of them: see jvp.cpp.
enum class SweepRole { Reverse, FirstOfForward, SecondOfForward };

/// While it lives, the sweeps of its graph have this role, and so have those over the bodies that they meet.
class SweepScope {
 public:
  SweepScope(Graph& graph, SweepRole role)
      : graph_(graph), outer_(std::exchange(graph.sweep, this)), role_(role) {}
  SweepScope(const SweepScope&) = delete;
  SweepScope& operator=(const SweepScope&) = delete;
  ~SweepScope() { graph_.sweep = outer_; }

  static SweepRole roleIn(const Graph& graph) {
    return graph.sweep == nullptr ? SweepRole::Reverse : graph.sweep->role_;
  }

 private:
  Graph& graph_;
  const SweepScope* outer_;
  SweepRole role_;
};

}  // namespace dodiff::detail
