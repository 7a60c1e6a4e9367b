// The rules of ops that work along axes.
#include "export/rules.hpp"
#include "ops/attention.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr double lowest = -std::numeric_limits<double>::infinity();

std::int64_t flagOf(R r, const std::string& name) { return r.get<bool>(name) ? 1 : 0; }

/// ONNX Runtime does not reduce an empty array along an axis that is counted from the end.
SDVariable reducedFrom(R r, In x) {
  const Axes axes = normalizeAxes(r.get<Axes>("axes"), rankOf(x));
  if (axes.empty()) return r.op().opName().starts_with("reduce_norm") ? abs(x) : x;
  return r.asWide(onnxName(r.op()), {x, r.integers({axes.begin(), axes.end()})},
                  {{"keepdims", flagOf(r, "keepDims")}});
}

SDVariable reduced(R r) { return reducedFrom(r, r[0]); }

/// ONNX Runtime passes over NaN.
SDVariable extremeValue(R r) {
  if (!types::floating.has(r[0].dataType())) return reduced(r);
  const SDVariable hasNaN = reduceAny(isNaN(r[0]), r.get<Axes>("axes"), {r.get<bool>("keepDims")});
  return where(hasNaN, std::numeric_limits<double>::quiet_NaN(), reduced(r));
}

SDVariable extreme(R r) {
  const std::int64_t axis = normalizeAxis(r.get<int>("axis"), rankOf(r[0]));
  SDVariable place =
      r.asWide(onnxName(r.op()), {r[0]}, {{"axis", axis}, {"keepdims", flagOf(r, "keepDims")}});
  if (!types::floating.has(r[0].dataType())) return place;
  const ReduceAttrs attrs{r.get<bool>("keepDims")};
  const SDVariable gaps = isNaN(r[0]);
  return where(reduceAny(gaps, toInt(axis), attrs), argmax(gaps, toInt(axis), attrs), place);
}

/// A power of two for each group of elements, after which the sum of their squares is in range.
SDVariable scaleFor(In x, const Axes& axes) {
  const bool isSingle = x.dataType() == DataType::Float32;
  const double bound = isSingle ? 0x1p50 : 0x1p490;
  const double factor = isSingle ? 0x1p90 : 0x1p600;
  const SDVariable size = sum(abs(x), axes, {.keepDims = true});
  return where(size > bound, 1 / factor, where(size < 1 / bound, factor, scalarLike(x, 1)));
}

SDVariable scaledNorm(R r) {
  const Axes axes = r.get<Axes>("axes");
  const SDVariable scale = scaleFor(r[0], axes);
  return reducedFrom(r, r[0] * scale) / sum(scale, axes, {r.get<bool>("keepDims")});
}

SDVariable order(R r) {
  const int axis = r.get<int>("axis");
  const SDVariable x = types::byte.has(r[0].dataType()) ? cast(r[0], DataType::Int32) : r[0];
  const Size count = r.has("count") ? Size(r.get<std::int64_t>("count")) : Size(x, axis);
  const Shape shape = r.result().shape();
  if (shape[axis] == 0)  // which TopK does not take
    return cast(stridedSlice(x, axis, {0, 0}), DataType::Int64);
  return onnxNodes("TopK", {x, shapeVector(likeSizes(r.sameDiff(), {count}))},
                   {{"axis", std::int64_t{axis}}, {"largest", flagOf(r, "descending")}},
                   {{x.dataType(), shape}, {DataType::Int64, shape}})[1];
}

SDVariable runningSum(R r) {
  return r.asWide("CumSum", {r[0], valueOf(r.sameDiff(), r.get<int>("axis"))},
                  {{"reverse", flagOf(r, "reverse")}});
}

/// `next` takes the running value and an element of each argument.
SDVariable running(R r, int start, SDVariable (*next)(In, const SDVariables&)) {
  const int axis = r.get<int>("axis");
  SDVariables sequences;
  for (In argument : r.op().args()) sequences.push_back(moveAxis(argument, axis, 0));
  const auto step = [&](const SDVariables& carry, const SDVariables& elements) {
    const SDVariable value = next(carry[0], elements);
    return Scanned{{value}, {value}};
  };
  const SDVariable first = broadcastToSizes(scalarLike(r[0], start), sizesOf(sequences[0], 1));
  return moveAxis(scan({first}, sequences, step, {.reverse = r.get<bool>("reverse")}).outputs[0], 0, axis);
}

/// ONNX gives NaN for a row of nothing but -inf.
SDVariable softened(R r, double ofEmptyRow) {
  return where(reduceAll(r[0] == lowest, -1, {.keepDims = true}), ofEmptyRow, r.as(onnxName(r.op()), {r[0]}));
}

/// A second mean takes away what the rounding of the first one leaves. Large values are first scaled down by
/// a power of two, so that no sum or square overflows.
SDVariables standardized(R r) {
  const Axes axes = r.get<Axes>("axes");
  const auto average = [&](In x) { return mean(x, axes, {.keepDims = true}); };
  const SDVariable scale = minimum(scaleFor(r[0], axes), 1);
  const bool isCentred = r.get<bool>("centred");
  SDVariable centred = r[0] * scale;
  const SDVariable centre = isCentred ? average(centred) : zerosLike(scale);
  if (isCentred) {
    centred -= centre;
    centred -= average(centred);
  }
  const SDVariable variance = average(square(centred));
  const SDVariable kept = where(variance == 0, 1, scale);  // else epsilon could underflow
  const SDVariable inverseSpread =
      where(isInf(variance), std::numeric_limits<double>::quiet_NaN(), rsqrt(variance + r[1] * kept * kept));
  return {centred * inverseSpread, inverseSpread * kept, centre / scale, variance / scale / scale};
}

SDVariable product(R r) {
  const auto operand = [&](int index, const std::string& flag) {
    return r.get<bool>(flag) ? matrixTranspose(r[index]) : r[index];
  };
  return r.asWide("MatMul", {operand(0, "adjointA"), operand(1, "adjointB")});
}

}  // namespace

Rules reductionRules() {
  Rules rules = {
      {"argmax", extreme},
      {"argmin", extreme},
      {"argsort", order},
      {"cumsum", runningSum},
      {"cumprod", [](R r) { return running(r, 1, [](In y, const SDVariables& x) { return y * x[0]; }); }},
      {"linear_recurrence",
       [](R r) { return running(r, 0, [](In y, const SDVariables& x) { return chain(x[0], y) + x[1]; }); }},
      {"softmax", [](R r) { return softened(r, 0); }},
      {"log_softmax", [](R r) { return softened(r, lowest); }},
      {"standardize", standardized},
      {"reduce_max", extremeValue},
      {"reduce_min", extremeValue},
      {"reduce_norm2", scaledNorm},
      {"matmul", product},
      {"code_product", [](R r) { return r.as("MatMulInteger", r.op().args()); }},
      {"attention", [](R r) { return attentionSpelledOut(r.op()); }},
      {"attention_gradient", [](R r) { return attentionSpelledOut(r.op()); }},
  };
  for (const std::string_view name : {"reduce_sum", "reduce_mean", "reduce_prod", "reduce_norm1"})
    rules[name] = reduced;
  return rules;
}

}  // namespace dodiff::detail::interchange
