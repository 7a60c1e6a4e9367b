#include "matrix/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/required.hpp"
#include "linalg/array/epsilon.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail {
namespace {

constexpr ReduceAttrs keep{.keepDims = true};

bool isSingle(In x) { return realTypeOf(x.dataType()) == DataType::Float32; }

/// How far LAPACK may be from any of a matrix's values.
SDVariable roundingOf(In values) { return 16 * epsilonOf(values.dataType()) * max(abs(values), -1, keep); }

/// How large a gradient would be if the last few sums in it had not cancelled. Its rounding follows that.
SDVariable scaleOf(In gradient, int reach = 5) {
  const Node* node = Access::variable(gradient).creator;
  const auto isOneOf = [&](std::initializer_list<std::string_view> names) {
    return reach > 0 && node != nullptr && node->origin != nullptr && node->traits.builtIn &&
           std::ranges::count(names, node->op->opName()) != 0;
  };
  const auto of = [&](int argument) { return scaleOf(node->op->arg(argument), reach - 1); };
  if (isOneOf({"accumulate", "add", "subtract", "complex"})) return of(0) + of(1);
  if (isOneOf({"chain", "multiply", "matmul"})) return of(0) * of(1);
  if (isOneOf({"conj", "negative", "permute", "reshape_like", "sum_to", "unslice"})) return of(0);
  return max(abs(gradient));
}

}  // namespace

SDVariable halfGaps(const SDVariable& values) {
  // Terms of the size of a value cancel in a rule, and are then divided by the gap. Across a gap of fewer
  // roundings than this, too few digits of the gradient would be left.
  const double roundings = isSingle(values) ? 0x1p8 : 0x1p20;
  const SDVariable least =
      0.5 * (roundingOf(values) + roundings * epsilonOf(values.dataType()) * abs(values));
  const SDVariable halves = 0.5 * values;
  const SDVariable gaps = expandDims(halves, -2) - expandDims(halves, -1);
  return where(abs(gaps) <= maximum(expandDims(least, -2), expandDims(least, -1)), 0, gaps);
}

SDVariable withoutRounding(const SDVariable& values) {
  return where(values <= roundingOf(values), 0, values);
}

SDVariable isSimple(const SDVariable& values) {
  return cast(sum(cast(halfGaps(values) == 0, DataType::Int32), -1) <= 1, values.dataType());
}

SDVariable unlessPhaseMatters(const SDVariable& slope, const std::vector<VectorsAndGradient>& sides) {
  if (sides.empty() || !types::complex.has(slope.dataType())) return slope;
  // The loss changes at the rate Im(v^H g) as the phase of v turns. Rounding leaves some of that, also where
  // g is itself all that rounding left of larger terms. No comparison is used, since jvp refuses one of a
  // gradient.
  SDVariable rates;
  SDVariable allowed;
  for (const auto& [vectors, gradient] : sides) {
    const SDVariable rate = imag(sum(conj(vectors) * gradient, -2));
    const SDVariable rounding = std::cbrt(epsilonOf(slope.dataType())) * max(norm2(gradient, -2), -1, keep) +
                                16 * epsilonOf(slope.dataType()) * scaleOf(gradient);
    rates = rates.empty() ? rate : rates + rate;
    allowed = allowed.empty() ? rounding : allowed + rounding;
  }
  return unlessResidue(
      slope, maximum(abs(rates) - allowed, 0),
      "the result depends on the phase of a complex eigenvector or singular vector, which is "
      "arbitrary, so it has no derivative; use what a phase cancels in, such as abs(v) or v v^H");
}

}  // namespace dodiff::detail
