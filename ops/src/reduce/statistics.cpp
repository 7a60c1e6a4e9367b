// Reductions that are made of others.

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "reduce/reduction.hpp"

namespace dodiff {

using namespace detail;

SDVariable variance(const Argument& x) {
  return build("variance", x, [&] { return variance(x, allAxes(x)); });
}

SDVariable variance(const Argument& x, const Axes& axes, const VarianceAttrs& attrs) {
  return build("variance", x, [&] {
    Input(x).requireType(types::differentiable);
    const SDVariable centred = x - mean(x, axes, {.keepDims = true});
    const SDVariable squares =
        types::complex.has(x.dataType()) ? real(centred * conj(centred)) : square(centred);
    SDVariable biased = mean(squares, axes, {attrs.keepDims});
    if (attrs.correction == 0) return biased;
    const SDVariable count = termCount(squares, axes);
    return biased * (count / maximum(count - attrs.correction, 0));
  });
}

SDVariable standardDeviation(const Argument& x) {
  return build("standardDeviation", x, [&] { return sqrt(variance(x)); });
}

SDVariable standardDeviation(const Argument& x, const Axes& axes, const VarianceAttrs& attrs) {
  return build("standardDeviation", x, [&] { return sqrt(variance(x, axes, attrs)); });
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
