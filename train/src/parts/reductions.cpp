#include "parts/reductions.hpp"

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff::detail::parts {
namespace {

SDVariable meanOfAll(In x, In count, const Axes& axes, const ReduceAttrs& attrs) {
  return summed(sum(x, axes, attrs)) / inType(count, x.dataType());
}

SDVariable extremeOfAll(Crossing kind, In x, const Axes& axes, const ReduceAttrs& attrs) {
  const SDVariable own =
      kind == Crossing::Max ? max(x, axes, {.keepDims = true}) : min(x, axes, {.keepDims = true});
  const SDVariable ties =
      sum(cast(x == own, types::floating.has(x.dataType()) ? x.dataType() : DataType::Int64), axes, attrs);
  return extreme(kind, reshapeLike(own, ties), ties);
}

/// The parts' norms are taken relative to the largest, so that no square overflows. At 0 it has no slope.
SDVariable normOfAll(In x, const Axes& axes, const ReduceAttrs& attrs) {
  const SDVariable own = norm2(x, axes, attrs);
  const SDVariable largest = stopGradient(extreme(Crossing::Max, own, own));
  const SDVariable scale = where(logicalAnd(largest > 0, isFinite(largest)), largest, 1);
  const SDVariable squares = summed(square(own / scale));
  return where(largest == 0, 0, scale * sqrt(maximum(squares, 0.5)));  // else they are at least 1
}

/// A part keeps its own other sizes. The whole has those that padding would give.
Images shapeOfAll(In x, int exampleAxis) {
  const SDVariable own = shapeOf(x);
  const SDVariable isOfExamples = iota(own, 0) == exampleAxis;
  const SDVariable total = summed(own);
  return {where(isOfExamples, total, own), where(isOfExamples, total, extreme(Crossing::Max, own, own))};
}

/// In Float64, where a large mean costs no digit of Float32, and no square of one overflows. The variance has
/// no slope in the mean.
std::vector<Images> statisticsOfAll(const Reduced& given, In epsilon, const Axes& axes, bool isCentred) {
  const DataType type = given.x.dataType();
  const SDVariable x = inType(given.x, DataType::Float64);
  const SDVariable mean = isCentred ? meanOfAll(x, given.count, axes, {.keepDims = true}) : scalarLike(x, 0);
  const SDVariable squares = meanOfAll(square(x - stopGradient(mean)), given.count, axes, {.keepDims = true});
  const SDVariable variance = abs(squares + 0 * squares);  // an overflow is NaN, not a y of 0
  // As a plain number, epsilon shows that the root has no singular point.
  const bool isFixed = Access::variable(epsilon).kind == VariableType::Constant;
  const SDVariable inverseSpread = rsqrt(isFixed ? variance + Access::variable(epsilon).value.toDouble()
                                                 : variance + inType(epsilon, DataType::Float64));
  return {{inType((x - shared(mean)) * shared(inverseSpread), type), {}},
          {{}, inType(inverseSpread, type)},
          {{}, inType(spread(mean, variance), type)},
          {{}, inType(variance, type)}};
}

}  // namespace

std::vector<Images> reducedInParts(const Node& node, const Reduced& given, const SDVariable& epsilon) {
  const std::string_view op = node.op->opName();
  if (op == "shape_of") return {shapeOfAll(given.x, given.exampleAxis)};
  if (op == "term_count") return {{{}, inType(given.count, node.outputs[0]->type.dataType)}};
  const Attributes attributes = node.op->attributes();
  const auto axes = attribute<Axes>(attributes, "axes");
  if (op == "standardize")
    return statisticsOfAll(given, epsilon, axes, attribute<bool>(attributes, "centred"));
  const ReduceAttrs attrs{attribute<bool>(attributes, "keepDims")};
  if (op == "reduce_mean") return {{{}, meanOfAll(given.x, given.count, axes, attrs)}};
  if (op == "reduce_norm2") return {{{}, normOfAll(given.x, axes, attrs)}};
  return {{{}, extremeOfAll(op == "reduce_max" ? Crossing::Max : Crossing::Min, given.x, axes, attrs)}};
}

}  // namespace dodiff::detail::parts
