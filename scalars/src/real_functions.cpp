// The functions of <cmath> for Real. Most are an op. The others are written in Reals, and so work on numbers
// too.

#include <cmath>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"

#include "lifting.hpp"

namespace dodiff::real_math {

using namespace detail;

namespace {

Real unary(std::string_view name, double (*plain)(double), SDVariable (*graph)(const Argument&), Arg x) {
  return lifted<Real>(name, plain, graph, x);
}

Real binary(std::string_view name, double (*plain)(double, double),
            SDVariable (*graph)(const Operand&, const Operand&), Arg a, Arg b) {
  return lifted<Real>(name, plain, graph, a, b);
}

/// `body`, whose nodes and errors name the caller's line.
template <class Body>
auto composed(std::string_view name, std::initializer_list<const RealArgument*> arguments, const Body& body) {
  for (const RealArgument* each : arguments) {
    if (!each->number()) return build(name, {each->variable(), each->location()}, body);
  }
  return body();
}

Real signOf(Arg x) { return where(signbit(x), -1, 1); }

/// What is left of a size that is not negative.
Real rest(Arg size, Arg divisor) { return binary("fmod", std::fmod, dodiff::mod, size, divisor); }

/// What the rounding of a * b has lost, by Dekker's product of halves. It is NaN if a half overflows.
Real lostIn(const Real& product, const Real& a, const Real& b) {
  const auto upperHalf = [](const Real& x) {
    const Real spread = x * (0x1p27 + 1);
    return spread - (spread - x);
  };
  const Real a1 = upperHalf(a);
  const Real b1 = upperHalf(b);
  return (a1 * b1 - product + a1 * (b - b1) + (a - a1) * b1) + (a - a1) * (b - b1);
}

}  // namespace

Real abs(Arg x) { return unary("abs", std::fabs, dodiff::abs, x); }
Real ceil(Arg x) { return unary("ceil", std::ceil, dodiff::ceil, x); }
Real floor(Arg x) { return unary("floor", std::floor, dodiff::floor, x); }
Real sqrt(Arg x) { return unary("sqrt", std::sqrt, dodiff::sqrt, x); }
Real cbrt(Arg x) { return unary("cbrt", std::cbrt, dodiff::cbrt, x); }
Real exp(Arg x) { return unary("exp", std::exp, dodiff::exp, x); }
Real expm1(Arg x) { return unary("expm1", std::expm1, dodiff::expm1, x); }
Real log(Arg x) { return unary("log", std::log, dodiff::log, x); }
Real log2(Arg x) { return unary("log2", std::log2, dodiff::log2, x); }
Real log10(Arg x) { return unary("log10", std::log10, dodiff::log10, x); }
Real log1p(Arg x) { return unary("log1p", std::log1p, dodiff::log1p, x); }
Real sin(Arg x) { return unary("sin", std::sin, dodiff::sin, x); }
Real cos(Arg x) { return unary("cos", std::cos, dodiff::cos, x); }
Real tan(Arg x) { return unary("tan", std::tan, dodiff::tan, x); }
Real asin(Arg x) { return unary("asin", std::asin, dodiff::asin, x); }
Real acos(Arg x) { return unary("acos", std::acos, dodiff::acos, x); }
Real atan(Arg x) { return unary("atan", std::atan, dodiff::atan, x); }
Real sinh(Arg x) { return unary("sinh", std::sinh, dodiff::sinh, x); }
Real cosh(Arg x) { return unary("cosh", std::cosh, dodiff::cosh, x); }
Real tanh(Arg x) { return unary("tanh", std::tanh, dodiff::tanh, x); }
Real asinh(Arg x) { return unary("asinh", std::asinh, dodiff::asinh, x); }
Real acosh(Arg x) { return unary("acosh", std::acosh, dodiff::acosh, x); }
Real atanh(Arg x) { return unary("atanh", std::atanh, dodiff::atanh, x); }
Real erf(Arg x) { return unary("erf", std::erf, dodiff::erf, x); }
Real erfc(Arg x) { return unary("erfc", std::erfc, dodiff::erfc, x); }
Real tgamma(Arg x) { return unary("tgamma", std::tgamma, dodiff::tgamma, x); }
Real nearbyint(Arg x) { return unary("nearbyint", std::nearbyint, dodiff::round, x); }
Real pow(Arg a, Arg b) { return binary("pow", std::pow, dodiff::pow, a, b); }
Real hypot(Arg a, Arg b) { return binary("hypot", std::hypot, dodiff::hypot, a, b); }
Real atan2(Arg a, Arg b) { return binary("atan2", std::atan2, dodiff::atan2, a, b); }

Real fabs(Arg x) { return abs(x); }
Real rint(Arg x) { return nearbyint(x); }
Real exp2(Arg x) { return pow(2, x); }
Real scalbn(Arg x, int exponent) { return ldexp(x, exponent); }

Real lgamma(Arg x) {
  const auto plain = [](double y) {
    int sign = 0;  // std::lgamma would write it to a global
    return lgamma_r(y, &sign);
  };
  return unary("lgamma", plain, dodiff::lgamma, x);
}

Condition isfinite(Arg x) {
  return lifted<Condition>("isfinite", +[](double y) { return std::isfinite(y); }, isFinite, x);
}
Condition isinf(Arg x) {
  return lifted<Condition>("isinf", +[](double y) { return std::isinf(y); }, isInf, x);
}
Condition isnan(Arg x) {
  return lifted<Condition>("isnan", +[](double y) { return std::isnan(y); }, isNaN, x);
}

Condition signbit(Arg x) {
  return composed("signbit", {&x}, [&] { return where(x == 0, 1 / x, x) < 0; });
}

Real max(const Real& a, const Real& b, std::source_location location) {
  return binary("max", [](double x, double y) { return x > y || std::isnan(x) ? x : y; }, maximum, a,
                {b, location});
}

Real min(const Real& a, const Real& b, std::source_location location) {
  return binary("min", [](double x, double y) { return x < y || std::isnan(x) ? x : y; }, minimum, a,
                {b, location});
}

Real fmax(Arg a, Arg b) {
  return composed("fmax", {&a, &b}, [&] { return where(isnan(a), b, where(isnan(b), a, max(a, b))); });
}

Real fmin(Arg a, Arg b) {
  return composed("fmin", {&a, &b}, [&] { return where(isnan(a), b, where(isnan(b), a, min(a, b))); });
}

Real fdim(Arg a, Arg b) {
  return composed("fdim", {&a, &b}, [&] { return where(a <= b, 0, a - b); });
}

Real trunc(Arg x) {
  return composed("trunc", {&x}, [&] { return where(x < 0, ceil(x), floor(x)); });
}

Real round(Arg x) {
  return composed("round", {&x}, [&] {
    const Real whole = trunc(x);
    return where(abs(x - whole) >= 0.5, whole + signOf(x), whole);
  });
}

Real modf(Arg x, Real* whole) {
  return composed("modf", {&x}, [&] {
    const Real integral = trunc(x);
    const Real fraction = where(isinf(x), 0, x - integral);
    *whole = integral;
    return fraction;
  });
}

Real copysign(Arg a, Arg b) {
  return composed("copysign", {&a, &b}, [&] { return a * signOf(a) * signOf(b); });
}

/// A sign is taken off by a product, since abs would lose the slope at 0.
Real fmod(Arg a, Arg b) {
  return composed("fmod", {&a, &b}, [&] {
    const Real sign = signOf(a);
    return sign * rest(sign * a, abs(b));
  });
}

/// Of twice the divisor, what is left tells whether the nearest multiple is even. Each step is exact.
Real remainder(Arg a, Arg b) {
  return composed("remainder", {&a, &b}, [&] {
    const Real sign = signOf(a);
    const Real divisor = abs(b);
    const Real left = rest(sign * a, 2 * divisor);
    const Real less = left - divisor;
    return sign * where(left <= divisor - left, left, where(less >= divisor - less, less - divisor, less));
  });
}

Real hypot(Arg a, Arg b, Arg c) {
  return composed("hypot", {&a, &b, &c}, [&] { return hypot(hypot(a, b), c); });
}

/// The product's rounding error is added back, so the result is within a unit in its last place.
Real fma(Arg a, Arg b, Arg c) {
  return composed("fma", {&a, &b, &c}, [&] {
    const Real product = a * b;
    const Real lost = unary("fma", [](double x) { return x; }, stopGradient, lostIn(product, a, b));
    return product + c + where(isfinite(lost), lost, 0);
  });
}

/// From the nearer end, so that both ends are exact.
Real lerp(Arg a, Arg b, Arg t) {
  return composed("lerp", {&a, &b, &t}, [&] {
    const Real span = b - a;
    return where(t < 0.5, a + t * span, b - (1 - t) * span);
  });
}

/// In up to three factors, since the power alone may be out of range where the result is not.
Real ldexp(Arg x, int exponent) {
  return composed("ldexp", {&x}, [&] {
    constexpr int widest = 1000;
    Real scaled = x;
    for (int left = std::clamp(exponent, -3 * widest, 3 * widest); left != 0;
         left -= std::clamp(left, -widest, widest))
      scaled *= std::ldexp(1.0, std::clamp(left, -widest, widest));
    return scaled;
  });
}

}  // namespace dodiff::real_math
