#include <cmath>
#include <limits>

#include "dodiff/ops/loss.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "loss/labels.hpp"
#include "ops/class_numbers.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// x over a divisor, or 0 with no gradient where that is 0.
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

SDVariable reduced(In losses, const LossAttrs& attrs) {
  requireEnumerator("LossReduction", attrs.reduction, LossReduction::MeanByNonzeroWeight);
  SDVariable weighted = losses;
  if (!attrs.weights.empty()) {
    checkWeights(attrs.weights, losses);
    weighted = requireShapeOf(chain(attrs.weights, losses), losses, "the weighted losses");
  }
  if (attrs.reduction == LossReduction::None) return weighted;
  if (attrs.reduction == LossReduction::Sum) return sum(weighted);
  if (attrs.reduction == LossReduction::Mean) return mean(weighted);
  SDVariable shares = attrs.weights.empty() ? scalarLike(losses, 1) : attrs.weights;
  if (attrs.reduction == LossReduction::MeanByNonzeroWeight) shares = cast(shares != 0, shares.dataType());
  return overNonzero(sum(weighted), sum(spread(shares, losses)));
}

/// The reduction of `loss(predictions, labels)`. Labels are never broadcast, since [n] against [n, 1] would
/// silently give n * n losses.
template <class Loss>
SDVariable lossOf(std::string_view function, const Argument& predictions, In labels, const LossAttrs& attrs,
                  const Loss& loss) {
  return build(function, predictions, [&] {
    const Input given(labels, "labels");
    Input(predictions).requireType(types::floating);
    given.requireSameTypeAs(Input(predictions));
    if (!mayEqual(given.shape, predictions.shape()))
      fail("{} has shape {}, but must have that of {}, {}", given, given.shape, Input(predictions),
           predictions.shape());
    return reduced(loss(predictions, requireShapeOf(labels, predictions, "labels")), attrs);
  });
}

}  // namespace

SDVariable squaredError(const Argument& predictions, In labels, const LossAttrs& attrs) {
  return lossOf("squaredError", predictions, labels, attrs, [](In x, In y) { return square(x - y); });
}

SDVariable absoluteError(const Argument& predictions, In labels, const LossAttrs& attrs) {
  return lossOf("absoluteError", predictions, labels, attrs, [](In x, In y) { return abs(x - y); });
}

SDVariable huberLoss(const Argument& predictions, In labels, const HuberAttrs& attrs) {
  return lossOf("huberLoss", predictions, labels, {attrs.weights, attrs.reduction},
                [delta = attrs.delta](In x, In y) {
                  if (!std::isfinite(delta) || delta <= 0)
                    fail("delta must be finite and positive, not {}", delta);
                  const SDVariable error = x - y;
                  const SDVariable size = abs(error);
                  return where(size <= delta, 0.5 * square(error), delta * (size - delta / 2));
                });
}

SDVariable hingeLoss(const Argument& scores, In labels, const LossAttrs& attrs) {
  // A label of NaN is neither above 0 nor at most 0, and so goes through.
  return lossOf("hingeLoss", scores, labels, attrs,
                [](In x, In y) { return relu(1 + where(y > 0, -x, where(y <= 0, x, y))); });
}

SDVariable sigmoidCrossEntropy(const Argument& logits, In labels, const LossAttrs& attrs) {
  // Both terms are positive, so nothing cancels in either tail.
  return lossOf("sigmoidCrossEntropy", logits, labels, attrs,
                [](In x, In y) { return chain(y, softplus(-x)) + chain(1 - y, softplus(x)); });
}

SDVariable softmaxCrossEntropy(const Argument& logits, In labels, const LossAttrs& attrs) {
  return build("softmaxCrossEntropy", logits, [&] {
    const Input scores(logits, "logits");
    const Input targets(labels, "labels");
    if (types::integer.has(targets.dataType) || !mayEqual(targets.shape, scores.shape)) {
      fail(
          "{} is {} {}, but must be probabilities in the shape of {}, {}; sparseSoftmaxCrossEntropy takes "
          "class numbers",
          targets, targets.dataType, targets.shape, scores, scores.shape);
    }
    return lossOf({}, logits, labels, attrs, [](In x, In y) { return -sum(chain(y, logSoftmax(x)), -1); });
  });
}

SDVariable sparseSoftmaxCrossEntropy(const Argument& logits, In labels, const LossAttrs& attrs) {
  return build("sparseSoftmaxCrossEntropy", logits, [&] {
    const SDVariable logarithms = logSoftmax(logits);
    if (attrs.weights.empty()) return reduced(-pickLabeled(logarithms, labels, logits), attrs);
    Input(logits, "logits").requireRankAtLeast(1);
    const SDVariable rows = sum(logits, -1);  // for its type and shape, which are the losses'
    checkWeights(attrs.weights, rows);
    const SDVariable classes = classNumbers(labels, logits, broadcastTo(attrs.weights == 0, rows));
    return reduced(where(classes == labels, -pickLabeled(logarithms, classes, logits), 0), attrs);
  });
}

SDVariable klDivergence(const Argument& logProbabilities, In labels, const LossAttrs& attrs) {
  return lossOf("klDivergence", logProbabilities, labels, attrs, [](In x, In y) {
    Input(x).requireRankAtLeast(1);
    return sum(chain(y, log(where(y == 0, 1, y)) - x), -1);
  });
}

SDVariable cosineLoss(const Argument& predictions, In labels, const LossAttrs& attrs) {
  const auto direction = [](In x) { return overNonzero(x, norm2(x, -1, {.keepDims = true})); };
  return lossOf("cosineLoss", predictions, labels, attrs, [&](In x, In y) {
    const SDVariable predicted = direction(x);
    return 1 - sum(predicted * direction(y), -1);
  });
}

}  // namespace dodiff
