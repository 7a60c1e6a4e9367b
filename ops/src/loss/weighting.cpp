#include "loss/weighting.hpp"

#include <limits>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"

namespace dodiff::detail {

SDVariable overNonzero(In x, In divisor) {
  return chainOver(x, where(divisor == 0, std::numeric_limits<double>::infinity(), divisor));
}

void checkWeights(In given, In losses) {
  const Input weights(given, "weights");
  if (weights.dataType != losses.dataType() || !align(weights.shape, losses.shape(), {})) {
    fail("{} is {} {}, but must broadcast to the losses, which are {} {}", weights, weights.dataType,
         weights.shape, losses.dataType(), losses.shape());
  }
}

SDVariable reducedLosses(In losses, const LossAttrs& attrs, In counted) {
  requireEnumerator("LossReduction", attrs.reduction, LossReduction::MeanByNonzeroWeight);
  SDVariable weighted = losses;
  if (!attrs.weights.empty()) {
    checkWeights(attrs.weights, losses);
    weighted = requireShapeOf(chain(attrs.weights, losses), losses, "the weighted losses");
  }
  if (attrs.reduction == LossReduction::None) return weighted;
  if (attrs.reduction == LossReduction::Sum) return sum(weighted);
  const bool isByCount = attrs.reduction == LossReduction::Mean;
  if (isByCount && counted.empty()) return mean(weighted);
  SDVariable shares = isByCount || attrs.weights.empty() ? scalarLike(losses, 1) : attrs.weights;
  if (!counted.empty()) shares = where(counted, shares, 0);
  if (attrs.reduction == LossReduction::MeanByNonzeroWeight) shares = cast(shares != 0, shares.dataType());
  return overNonzero(sum(weighted), sum(spread(shares, losses)));
}

}  // namespace dodiff::detail
