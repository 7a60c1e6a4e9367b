#pragma once

#include <utility>

#include "dodiff/autodiff/same_diff.hpp"

#include "autodiff/plan_cache.hpp"

namespace dodiff::detail {

/// The plans of one PlanSpec for the last few shapes of batch.
class BatchPlans {
 public:
  /// The spec's feeds are those that every batch shares.
  BatchPlans(SameDiff& sd, PlanSpec spec)
      : sd_(sd), spec_(std::move(spec)), outputs_(membersOf(Access::graph(sd), spec_.outputs)) {}

  /// One that reads this batch. It lasts until the next call.
  Plan& planFor(const Arrays& batch);

  /// The spec with the batch among its feeds.
  PlanSpec specFor(const Arrays& batch) const;

 private:
  Arrays feedsFor(const Arrays& batch) const;

  static constexpr std::size_t keptPlans = 16;

  SameDiff& sd_;
  PlanSpec spec_;
  VariableList outputs_;
  PlanCache plans_{keptPlans};
  PlanCache::Loan current_;
};

}  // namespace dodiff::detail
