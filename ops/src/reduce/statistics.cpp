// Reductions that are made of others.

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "reduce/reduction.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// x less its mean, times a scale that is 1 unless the sums of x or of its squares could overflow.
struct Deviations {
  Deviations(In x, const Axes& axes, bool keepDims) {
    Input(x).requireType(types::differentiable);
    const ReduceAttrs keep{.keepDims = true};
    const SDVariable largest = max(abs(x), axes, keep);
    const double large = largest.dataType() == DataType::Float32 ? 0x1p55 : 0x1p490;
    scale = where(largest > large, 0x1p-40, scalarLike(largest, 1));
    const SDVariable scaled = x * (largest.dataType() == x.dataType() ? scale : cast(scale, x.dataType()));
    // The first mean is rounded at the size of x, and the second takes away what that leaves.
    const SDVariable shifted = scaled - stopGradient(mean(scaled, axes, keep));
    values = shifted - mean(shifted, axes, keep);
    if (!keepDims) scale = max(scale, axes);
  }

  SDVariable values;
  SDVariable scale;  // real, and in the shape of the result
};

}  // namespace

SDVariable variance(const Argument& x) {
  return build("variance", x, [&] { return variance(x, allAxes(x)); });
}

SDVariable variance(const Argument& x, const Axes& axes, const VarianceAttrs& attrs) {
  return build("variance", x, [&] {
    const auto [centred, scale] = Deviations(x, axes, attrs.keepDims);
    const SDVariable squares =
        types::complex.has(x.dataType()) ? real(centred * conj(centred)) : square(centred);
    SDVariable biased = mean(squares, axes, {attrs.keepDims}) / square(scale);
    if (attrs.correction == 0) return biased;
    const SDVariable count = termCount(squares, axes);
    return biased * (count / maximum(count - attrs.correction, 0));
  });
}

SDVariable standardDeviation(const Argument& x) {
  return build("standardDeviation", x, [&] { return standardDeviation(x, allAxes(x)); });
}

SDVariable standardDeviation(const Argument& x, const Axes& axes, const VarianceAttrs& attrs) {
  return build("standardDeviation", x, [&] {
    const auto [centred, scale] = Deviations(x, axes, attrs.keepDims);
    const SDVariable count = termCount(types::complex.has(x.dataType()) ? real(x) : SDVariable(x), axes);
    return norm2(centred, axes, {attrs.keepDims}) / (sqrt(maximum(count - attrs.correction, 0)) * scale);
  });
}

SDVariable logSumExp(const Argument& x) {
  return build("logSumExp", x, [&] { return logSumExp(x, allAxes(x)); });
}

SDVariable logSumExp(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return build("logSumExp", x, [&] {
    Input(x).requireType(types::floating);
    const SDVariable largest =
        stopGradient(max(x, axes, {.keepDims = true}));  // any shift gives the same result
    const SDVariable shift = where(isFinite(largest), largest, 0);
    const SDVariable logarithm = log(sum(exp(x - shift), axes, attrs));
    return logarithm + reshapeLike(shift, logarithm);
  });
}

}  // namespace dodiff
