#include <cmath>
#include <functional>

#include "dodiff/ops/loss.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "loss/labels.hpp"
#include "loss/weighting.hpp"
#include "ops/class_numbers.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// What a loss does with LossAttrs::labelSmoothing.
enum class Smoothing { Refused, OverTwo, OverRow };

void checkSmoothing(double share) {
  if (std::isnan(share) || share < 0 || share > 1) fail("labelSmoothing must be from 0 to 1, not {}", share);
}

SDVariable smoothed(In labels, double share, Smoothing kind) {
  if (share == 0) return labels;
  if (kind == Smoothing::Refused) fail("labelSmoothing is for the cross-entropies alone");
  checkSmoothing(share);
  const SDVariable classes = kind == Smoothing::OverTwo ? scalarLike(labels, 2) : termCount(labels, -1);
  return (1 - share) * labels + share / classes;
}

/// The reduction of `loss(predictions, labels)`. Labels are never broadcast, since [n] against [n, 1] would
/// silently give n * n losses.
SDVariable lossOf(std::string_view function, const Companion& predictions, const Companion& labels,
                  const LossAttrs& attrs, const std::function<SDVariable(In, In)>& loss,
                  Smoothing smoothing = Smoothing::Refused) {
  return buildOn<2>(function, {predictions, labels}, [&](In x, In y) {
    const Input given(y, "labels");
    Input(x).requireType(types::floating);
    given.requireSameTypeAs(Input(x));
    if (!mayEqual(given.shape, x.shape()))
      fail("{} has shape {}, but must have that of {}, {}", given, given.shape, Input(x), x.shape());
    if (attrs.ignoredLabel) fail("ignoredLabel is for sparseSoftmaxCrossEntropy alone; use a weight of 0");
    return reducedLosses(loss(x, smoothed(requireShapeOf(y, x, "labels"), attrs.labelSmoothing, smoothing)),
                         attrs);
  });
}

/// Both terms are positive, so nothing cancels in either tail.
SDVariable binaryCrossEntropy(In logits, In positive, In negative) {
  return chain(positive, softplus(-logits)) + chain(negative, softplus(logits));
}

SDVariable sparseCrossEntropy(In logits, In labels, const LossAttrs& attrs) {
  checkSmoothing(attrs.labelSmoothing);
  const auto lossesAt = [&](In scores, In classes) {
    const SDVariable logarithms = logSoftmax(scores);
    const SDVariable own = -pickLabeled(logarithms, classes, logits);
    const double share = attrs.labelSmoothing;
    return share == 0 ? own : chain(1 - share, own) - share * mean(logarithms, -1);
  };
  if (attrs.weights.empty() && !attrs.ignoredLabel) return reducedLosses(lossesAt(logits, labels), attrs);

  Input(logits, "logits").requireType(types::floating);
  Input(logits, "logits").requireRankAtLeast(1);
  const SDVariable rows = sum(logits, -1);  // for its type and shape, which are the losses'
  SDVariable excused;
  SDVariable counted;
  SDVariable scores = logits;
  if (!attrs.weights.empty()) {
    checkWeights(attrs.weights, rows);
    excused = broadcastTo(attrs.weights == 0, rows);
  }
  if (attrs.ignoredLabel) {
    Input(labels, "labels").requireType(types::integer);
    counted = inType(requireShapeOf(labels, rows, "labels"), DataType::Int64) != *attrs.ignoredLabel;
    excused = excused.empty() ? logicalNot(counted) : logicalOr(excused, logicalNot(counted));
    scores = where(expandDims(counted, -1), logits, 0);  // padding may be NaN
  }
  const SDVariable classes = classNumbers(labels, logits, excused);
  const SDVariable isRead = counted.empty() ? classes == labels : logicalAnd(classes == labels, counted);
  return reducedLosses(where(isRead, lossesAt(scores, classes), 0), attrs, counted);
}

}  // namespace

SDVariable squaredError(const Companion& predictions, const Companion& labels, const LossAttrs& attrs) {
  return lossOf("squaredError", predictions, labels, attrs, [](In x, In y) { return square(x - y); });
}

SDVariable absoluteError(const Companion& predictions, const Companion& labels, const LossAttrs& attrs) {
  return lossOf("absoluteError", predictions, labels, attrs, [](In x, In y) { return abs(x - y); });
}

SDVariable huberLoss(const Companion& predictions, const Companion& labels, const HuberAttrs& attrs) {
  return lossOf("huberLoss", predictions, labels, {attrs.weights, attrs.reduction},
                [delta = attrs.delta](In x, In y) {
                  if (!std::isfinite(delta) || delta <= 0)
                    fail("delta must be finite and positive, not {}", delta);
                  const SDVariable error = x - y;
                  const SDVariable size = abs(error);
                  return where(size <= delta, 0.5 * square(error), delta * (size - delta / 2));
                });
}

SDVariable hingeLoss(const Companion& scores, const Companion& labels, const LossAttrs& attrs) {
  // A label of NaN is neither above 0 nor at most 0, and so goes through.
  return lossOf("hingeLoss", scores, labels, attrs,
                [](In x, In y) { return relu(1 + where(y > 0, -x, where(y <= 0, x, y))); });
}

SDVariable sigmoidCrossEntropy(const Companion& logits, const Companion& labels, const LossAttrs& attrs) {
  const auto loss = [](In x, In y) { return binaryCrossEntropy(x, y, 1 - y); };
  return lossOf("sigmoidCrossEntropy", logits, labels, attrs, loss, Smoothing::OverTwo);
}

SDVariable weightedCrossEntropy(const Companion& logits, const Companion& labels,
                                const Operand& positiveWeight, const LossAttrs& attrs) {
  const auto loss = [&](In x, In y) {
    const SDVariable weight = positiveWeight.beside(x);
    checkWeights(weight, x);
    return binaryCrossEntropy(x, requireShapeOf(weight * y, x, "the weighted labels"), 1 - y);
  };
  return lossOf("weightedCrossEntropy", logits, labels, attrs, loss, Smoothing::OverTwo);
}

SDVariable poissonLoss(const Companion& logRates, const Companion& counts, const LossAttrs& attrs) {
  return lossOf("poissonLoss", logRates, counts, attrs, [](In x, In y) { return exp(x) - chain(y, x); });
}

SDVariable softmaxCrossEntropy(const Companion& logits, const Companion& labels, const LossAttrs& attrs) {
  return buildOn<2>("softmaxCrossEntropy", {logits, labels}, [&](In own, In given) {
    const Input scores(own, "logits");
    const Input targets(given, "labels");
    if (types::integer.has(targets.dataType) || !mayEqual(targets.shape, scores.shape)) {
      fail(
          "{} is {} {}, but must be probabilities in the shape of {}, {}; sparseSoftmaxCrossEntropy takes "
          "class numbers",
          targets, targets.dataType, targets.shape, scores, scores.shape);
    }
    const auto loss = [](In x, In y) { return -sum(chain(y, logSoftmax(x)), -1); };
    return lossOf({}, own, given, attrs, loss, Smoothing::OverRow);
  });
}

SDVariable sparseSoftmaxCrossEntropy(const Companion& logits, const Companion& labels,
                                     const LossAttrs& attrs) {
  return buildOn<2>("sparseSoftmaxCrossEntropy", {logits, labels},
                    [&](In x, In y) { return sparseCrossEntropy(x, y, attrs); });
}

SDVariable klDivergence(const Companion& logProbabilities, const Companion& labels, const LossAttrs& attrs) {
  return lossOf("klDivergence", logProbabilities, labels, attrs, [](In x, In y) {
    Input(x).requireRankAtLeast(1);
    return sum(chain(y, log(where(y == 0, 1, y)) - x), -1);
  });
}

SDVariable cosineLoss(const Companion& predictions, const Companion& labels, const LossAttrs& attrs) {
  const auto direction = [](In x) { return overNonzero(x, norm2(x, -1, {.keepDims = true})); };
  return lossOf("cosineLoss", predictions, labels, attrs, [&](In x, In y) {
    const SDVariable predicted = direction(x);
    return 1 - sum(predicted * direction(y), -1);
  });
}

}  // namespace dodiff
