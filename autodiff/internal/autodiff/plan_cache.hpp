// The plans that eval, fit and predict keep for the shapes that they have met.
#pragma once

#include <functional>
#include <list>
#include <random>

#include "dodiff/autodiff/plan.hpp"

#include "autodiff/frames.hpp"
#include "autodiff/region.hpp"

namespace dodiff::detail {

/// Plans, up to a number of bytes. One is taken out while it runs, and has a frame only then.
/// Callers hold the graph's lock.
class PlanCache {
 public:
  struct Entry {
    VariableList outputs;
    int threads;
    bool checksNonFinite;
    std::uint64_t generation, tenant;
    std::uint64_t hint;  // a hash of its feeds' sizes, by which most others are passed over
    std::size_t bytes;
    Plan plan;
  };

  /// One entry and one frame, which move in and out without allocating; or neither.
  struct Loan {
    Plan& plan() { return entry.front().plan; }

    std::list<Entry> entry;
    Frames::Loan frame;
  };

  explicit PlanCache(Frames& frames) : frames_(frames) {}

  /// A plan for the outputs, with these feeds bound. If there is none, `compile` makes it, with no frame.
  Loan take(const Graph& graph, const VariableList& outputs, const Arrays& feeds,
            const std::function<Plan(const Bindings&)>& compile);
  void putBack(Loan loan);

  /// Those that are out now are dropped when they come back.
  void clear() noexcept;

 private:
  Frames& frames_;
  std::list<Entry> entries_;  // the most recent first
  std::size_t bytes_ = 0;     // of those
  std::size_t largest_ = 0;   // of any one
  std::uint64_t generation_ = 0;
  std::minstd_rand random_;
};

/// The plans behind eval, and the frames of all of a graph's caches.
struct GraphPlans final : GraphCache {
  static GraphPlans& of(Graph& graph);

  void clear() noexcept override {
    evals.clear();
    frames.clear();
  }

  Frames frames;
  PlanCache evals{frames};
};

}  // namespace dodiff::detail
