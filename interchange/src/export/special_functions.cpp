#include "export/special_functions.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <ranges>

#include "autodiff/build.hpp"
#include "linalg/simd/coefficients.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Also for -0.
SDVariable isNegative(In x) { return logicalOr(x < 0, reciprocal(x) < 0); }

SDVariable polynomial(In x, std::span<const double> coefficients) {
  SDVariable value = scalarLike(x, coefficients.back());
  for (const double each : std::views::reverse(coefficients.first(coefficients.size() - 1)))
    value = value * x + each;
  return value;
}

/// Phi(scale * x), by the kernel's approximation in Float64. `half` is half the square of the scale. The
/// exponent's square is split into an exact part and a small one, since exp would magnify its rounding.
SDVariable scaledCdf(In x, double scale, double half) {
  using Coefficients = simd::Coefficients<double>;
  const SDVariable wide = as(x, DataType::Float64);
  const SDVariable size = where(abs(wide) > 39 / scale, 39 / scale, abs(wide));
  const SDVariable a = scale * size;
  const SDVariable correction =
      a * polynomial(a, Coefficients::normalTail) / polynomial(a, Coefficients::normalTailDenominator);
  const SDVariable head = floor(size * 0x1p16) * 0x1p-16;
  const SDVariable tail =
      exp(correction - half * (size - head) * (size + head)) / (2 * (1 + a)) * exp(-half * square(head));
  return where(wide < 0, tail, 1 - tail);
}

}  // namespace

/// The quotient undoes the rounding of the exponential.
SDVariable expMinusOne(In x) {
  const SDVariable whole = exp(x);
  return where(whole == 1, x, where(abs(x) < 1, (whole - 1) * (x / log(whole)), whole - 1));
}

/// The quotient undoes the rounding of the sum.
SDVariable logOfOnePlus(In x) {
  const SDVariable whole = 1 + x;
  return where(logicalOr(whole == 1, x == infinity), x, log(whole) * (x / (whole - 1)));
}

/// Exact at the powers of the base, so that rounding it down gives their exponents.
SDVariable logarithmOf(In x, double base) {
  const SDVariable wide = as(x, DataType::Float64);
  const SDVariable near = log(wide) / std::log(base);
  return as(where(as(pow(base, round(near)), x.dataType()) == x, round(near), near), x.dataType());
}

/// A step of Newton's method makes up for the rounding of a third.
SDVariable cubeRoot(In x) {
  const SDVariable size = abs(as(x, DataType::Float64));
  const SDVariable near = pow(size, 1.0 / 3);
  const SDVariable root = as(near - (near - size / square(near)) / 3, x.dataType());
  return where(logicalOr(x == 0, isInf(x)), x, where(x < 0, -root, root));
}

SDVariable length(In a, In b) {
  const SDVariable larger = maximum(abs(a), abs(b));
  const SDVariable finite =
      where(larger == 0, 0, larger * sqrt(1 + square(minimum(abs(a), abs(b)) / larger)));
  return where(logicalOr(isInf(a), isInf(b)), infinity, finite);
}

SDVariable angle(In y, In x) {
  const SDVariable ratio = where(abs(y) == abs(x), where(y == 0, 0, scalarLike(y, 1)), abs(y) / abs(x));
  const SDVariable upper = where(isNegative(x), std::numbers::pi - atan(ratio), atan(ratio));
  return upper * where(isNegative(y), -1, scalarLike(y, 1));
}

SDVariable logistic(In x) {
  const SDVariable small = exp(-abs(x));
  return where(x < 0, small, 1) / (1 + small);
}

SDVariable slopeOfSigmoid(In x) {
  const SDVariable small = exp(-abs(x));
  return small / square(1 + small);
}

SDVariable normalCdf(In x) { return as(scaledCdf(x, 1, 0.5), x.dataType()); }

SDVariable complementOfErf(In x) { return as(2 * scaledCdf(-x, std::numbers::sqrt2, 1), x.dataType()); }

}  // namespace dodiff::detail::interchange
