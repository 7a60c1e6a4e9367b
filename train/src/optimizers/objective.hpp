// A loss as a function of one vector.
#pragma once

#include <optional>

#include "dodiff/autodiff/same_diff.hpp"

#include "solvers/unknowns.hpp"

namespace dodiff::detail {

struct Point {
  Vector place, gradient;
  double loss = 0;
};

/// It adds nodes, so make it in a Transaction.
class Objective {
 public:
  Objective(const SDVariable& loss, const Arrays& feeds, const Unknowns& unknowns);

  /// Moves the vars to the nearest place within their bounds.
  Point at(const Vector& place);

  /// The Hessian at a point times a vector. Where the loss has no second derivative, it is a difference of
  /// gradients.
  Vector hessianTimes(const Point& point, const Vector& direction);

  int evaluations() const { return evaluations_; }

 private:
  Plan compileProducts();
  Vector byDifference(const Point& point, const Vector& direction);

  const Unknowns& unknowns_;
  Arrays feeds_;
  SDVariables gradients_;
  Plan plan_;
  std::optional<Plan> products_;
  std::vector<NDArray> directions_;  // which that reads
  bool hasTriedProducts_ = false;
  int evaluations_ = 0;
};

}  // namespace dodiff::detail
