// The plans behind eval, output and calculateGradients.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "program/back_end.hpp"

namespace dodiff::detail {

/// The plans last used. One is taken out while it runs, so that threads never share an arena.
class PlanCache final : public GraphCache {
 public:
  struct Entry {
    VariableList outputs;
    int threads;
    bool checksNonFinite;
    std::unique_ptr<Executable> executable;
    std::uint64_t generation;
  };

  /// A plan for the outputs with these feeds bound, compiled now if there is none.
  Entry take(const Graph& graph, const VariableList& outputs, const Bindings& bindings);
  void putBack(Entry entry);
  /// Those that are out now are dropped when they come back.
  void clear() noexcept override {
    entries_.clear();
    ++generation_;
  }

 private:
  std::list<Entry> entries_;  // the most recent first
  std::uint64_t generation_ = 0;
};

/// Computes variables into arrays that the caller owns. Holds the graph's lock, but not while computing.
std::vector<NDArray> evaluate(Graph& graph, const VariableList& outputs, const Arrays& feeds);

}  // namespace dodiff::detail
