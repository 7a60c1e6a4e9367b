// Telling the user where training has left the finite numbers.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "dodiff/autodiff/plan.hpp"

namespace dodiff::detail {

/// If the loss is NaN or infinite, throws with the node that first made it so. The spec's first output is the
/// loss, and if the spec is for training, that output fails when it is not finite.
void explainLoss(const SDVariable& loss, const PlanSpec& spec);

/// A step can spoil a variable though its loss is finite. The next loss would show it, but there may be none.
class DivergenceCheck {
 public:
  explicit DivergenceCheck(const std::vector<Update>& updates);

  /// Throws if a variable has more elements that are not finite than it started with.
  void check(std::int64_t step) const;

 private:
  std::vector<std::pair<SDVariable, std::int64_t>> counts_;
};

}  // namespace dodiff::detail
