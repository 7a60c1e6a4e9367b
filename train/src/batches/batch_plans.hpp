#pragma once

#include <list>
#include <utility>

#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff::detail {

/// The plans of one PlanSpec for the last few shapes of batch.
class BatchPlans {
 public:
  /// The spec's feeds are those that every batch shares.
  BatchPlans(SameDiff& sd, PlanSpec spec) : sd_(sd), spec_(std::move(spec)) {}

  /// One that reads this batch.
  Plan& planFor(const Arrays& batch);

  /// The spec with the batch among its feeds.
  PlanSpec specFor(const Arrays& batch) const;

 private:
  struct Entry {
    std::vector<std::pair<std::string, TensorType>> types;
    Plan plan;
  };

  SameDiff& sd_;
  PlanSpec spec_;
  std::list<Entry> entries_;  // the latest first
};

}  // namespace dodiff::detail
