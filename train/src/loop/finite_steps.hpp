// Steps of training that write no NaN and no infinity.
//
// A plan runs whatever can fail before it writes a variable. To check each new value there, it would have to
// keep them all, and copy them in afterwards. So the usual plan checks only that the gradients and the rate
// are moderate, from which no overflow can follow. Where they are not, a careful plan takes the step instead,
// to the same bits.
#pragma once

#include <functional>
#include <optional>

#include "batches/batch_plans.hpp"
#include "optimizers/descent.hpp"

namespace dodiff::detail {

/// Computes again what a plan's feeds came from, and throws where that does. It may be empty.
using Repetition = std::function<void()>;

class FiniteSteps {
 public:
  /// Adds the nodes of the checks. The spec's first output is the loss. Its updates are made beside the
  /// descent's.
  FiniteSteps(SameDiff& sd, const PlanSpec& spec, const Descent& descent, double weightDecay);

  /// Takes a step, and returns the plan that took it. If the loss or a new value is not finite, it throws
  /// with the op that made it so, and changes nothing.
  Plan& take(const Arrays& batch, const Repetition& earlier);

  /// Ends the life of that plan's outputs.
  void release() {
    usual_.release();
    careful_.release();
  }

 private:
  bool statesAreModerate() const;

  SDVariable loss_;
  SDVariables states_;
  bool isModerate_;
  BatchPlans usual_, careful_;
  std::optional<bool> mayBeQuick_;  // not known before the first step, or after a careful one
};

/// Throws with the node that first made the spec's first output, a loss, NaN.
[[noreturn]] void explainLoss(SameDiff& sd, const PlanSpec& spec, const Repetition& earlier);

}  // namespace dodiff::detail
