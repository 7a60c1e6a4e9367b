#include "nn/attention_formulas.hpp"

#include <limits>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "autodiff/premise.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/attention/attention.hpp"
#include "matrix/matrix_rules.hpp"
#include "ops/attention.hpp"
#include "random/drawing.hpp"

namespace dodiff::detail {
namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

SDVariable finitePart(const SDVariable& x) { return where(isFinite(x), x, 0); }

/// For each row of x, as a row: 0, or NaN if it is not all finite.
SDVariable flawsOf(const SDVariable& x) { return expandDims(sum(stopGradient(x) * 0, -1), -2); }

/// The sum of those that are given.
SDVariable sumOf(const SDVariable& a, const SDVariable& b) {
  return a.empty() ? b : b.empty() ? a : accumulate(a, b);
}

SDVariable productIfGiven(const SDVariable& a, bool adjointA, const SDVariable& b, bool adjointB) {
  return a.empty() || b.empty() ? SDVariable() : product(a, adjointA, b, adjointB);
}

}  // namespace

bool hidesNothing(const SDVariable& mask) {
  const Variable& variable = Access::variable(mask);
  return isFixedConstant(variable) && variable.type == TensorType{DataType::Bool, {}} &&
         variable.value.item<bool>();
}

/// A guarded key or value that is not finite counts as 0, and makes the scores that are not hidden NaN.
AttentionFormulas::AttentionFormulas(const DifferentialFunction& op, bool guards)
    : op_(op),
      attributes_(op.attributes()),
      query_(op.arg(AttentionSpec::Query)),
      key_(op.arg(AttentionSpec::Key)),
      value_(op.arg(AttentionSpec::Value)) {
  scale_ = attributes_.contains("scale") ? scalarLike(query_, attribute<double>(attributes_, "scale"))
                                         : rsqrt(termCount(query_, -1));
  query_ = query_ * scale_;
  const SDVariable flaws = guards ? flawsOf(key_) + flawsOf(value_) : SDVariable();
  if (guards) std::tie(key_, value_) = std::pair(finitePart(key_), finitePart(value_));
  SDVariable scores = product(query_, false, key_, true);
  if (guards) scores = scores + flaws;

  const SDVariable mask = op.arg(AttentionSpec::Mask);
  if (mask.dataType() != DataType::Bool) {
    scores = guards ? where(mask == never, never, scores + mask) : scores + mask;
  } else if (!hidesNothing(mask)) {
    scores = where(mask, scores, never);
  }
  if (const auto causal = attribute<std::string>(attributes_, "causal"); causal != "none") {
    const SDVariable ahead = diagonalNumbers(scores);
    const SDVariable seen =
        causal == "first" ? ahead <= 0 : ahead <= termCount(ahead, -1) - termCount(ahead, -2);
    scores = where(seen, scores, never);
  }
  weights_ = softmax(scores);
}

SDVariable AttentionFormulas::dropped(const SDVariable& x) const {
  const auto rate = attribute<double>(attributes_, "rate");
  if (rate == 0 || x.empty()) return x;
  return dropoutBy(x, op_.arg(AttentionSpec::DrawKey), op_.arg(AttentionSpec::Training), rate,
                   attribute<std::int64_t>(attributes_, "stream"));
}

/// Over the keys, under the weights.
SDVariable AttentionFormulas::meanOf(const SDVariable& x) const {
  return sum(chain(weights_, x), -1, {.keepDims = true});
}

SDVariable AttentionFormulas::result() const { return product(dropped(weights_), false, value_, false); }

SDVariables AttentionFormulas::gradients(const SDVariable& upstream) const {
  const SDVariable ofWeights = dropped(product(upstream, false, value_, true));
  const SDVariable ofScores = chain(weights_, ofWeights - meanOf(ofWeights));
  return {product(ofScores, false, key_, false) * scale_, product(ofScores, true, query_, false),
          product(dropped(weights_), true, upstream, false), ofScores};
}

SDVariables AttentionFormulas::secondGradients(const SDVariable& upstream,
                                               const SDVariables& ofGradients) const {
  const SDVariable a = ofGradients[0].empty() ? SDVariable() : ofGradients[0] * scale_;
  const SDVariable& b = ofGradients[1];
  const SDVariable& c = ofGradients[2];
  const SDVariable ofWeights = dropped(product(upstream, false, value_, true));
  const SDVariable centred = ofWeights - meanOf(ofWeights);
  const SDVariable ofScores = chain(weights_, centred);

  // The gradients of ofScores, of ofWeights before dropout, of the weights, and of the scores.
  const SDVariable t = sumOf(productIfGiven(a, false, key_, true), productIfGiven(query_, false, b, true));
  const SDVariable u = t.empty() ? t : dropped(chain(weights_, t - meanOf(t)));
  const SDVariable r = sumOf(t.empty() ? t : chain(t, centred) - chain(meanOf(t), ofWeights),
                             dropped(productIfGiven(upstream, false, c, true)));
  const SDVariable z = chain(weights_, r - meanOf(r));
  return {sumOf(product(z, false, key_, false), productIfGiven(ofScores, false, b, false)) * scale_,
          sumOf(product(z, true, query_, false), productIfGiven(ofScores, true, a, false)),
          productIfGiven(u, true, upstream, false), z,
          sumOf(productIfGiven(u, false, value_, false), productIfGiven(dropped(weights_), false, c, false))};
}

SDVariables attentionSpelledOut(const DifferentialFunction& op) {
  const AttentionFormulas formulas(op, false);
  if (op.opName() == "attention") return {formulas.result(), scalarLike(op.outputVariable(1), 0)};
  SDVariables gradients = formulas.gradients(op.arg(AttentionSpec::Upstream));
  gradients.pop_back();
  return gradients;
}

}  // namespace dodiff::detail
