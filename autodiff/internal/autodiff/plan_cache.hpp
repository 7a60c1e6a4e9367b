// The plans that eval, fit and predict keep for the shapes that they have met.
#pragma once

#include <functional>
#include <list>

#include "dodiff/autodiff/plan.hpp"

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The plans last used. One is taken out while it runs, so that threads never share an arena. Callers hold
/// the graph's lock.
class PlanCache final : public GraphCache {
 public:
  struct Entry {
    VariableList outputs;
    int threads;
    bool checksNonFinite;
    std::uint64_t generation;
    Plan plan;
  };

  /// One entry, which moves in and out without allocating.
  using Loan = std::list<Entry>;

  explicit PlanCache(std::size_t capacity) : capacity_(capacity) {}

  /// A plan for the outputs, with these feeds bound. If there is none, `compile` makes it.
  Loan take(const Graph& graph, const VariableList& outputs, const Arrays& feeds,
            const std::function<Plan(const Bindings&)>& compile);
  void putBack(Loan loan);

  /// Those that are out now are dropped when they come back.
  void clear() noexcept override {
    entries_.clear();
    ++generation_;
  }

 private:
  std::size_t capacity_;
  std::list<Entry> entries_;  // the most recent first
  std::uint64_t generation_ = 0;
};

}  // namespace dodiff::detail
