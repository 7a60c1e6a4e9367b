#pragma once

#include <utility>

#include "dodiff/autodiff/same_diff.hpp"

#include "autodiff/plan_cache.hpp"

namespace dodiff::detail {

/// The plans of one PlanSpec for the shapes of batch that it has met.
class BatchPlans {
 public:
  /// The spec's feeds are those that every batch shares.
  BatchPlans(SameDiff& sd, PlanSpec spec);
  BatchPlans(const BatchPlans&) = delete;
  BatchPlans& operator=(const BatchPlans&) = delete;
  ~BatchPlans();

  /// One that reads this batch. It lasts until the next call, or `release`.
  Plan& planFor(const Arrays& batch);

  /// Lets other plans have its memory.
  void release();

  /// The spec with the batch among its feeds.
  PlanSpec specFor(const Arrays& batch) const;

 private:
  Arrays feedsFor(const Arrays& batch) const;

  std::shared_ptr<Graph> graph_;
  PlanSpec spec_;
  VariableList outputs_;
  Frames& frames_;
  PlanCache plans_{frames_};
  PlanCache::Loan current_;
};

}  // namespace dodiff::detail
