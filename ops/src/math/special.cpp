// The error function and the gamma function's relatives.

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "dodiff/ops/math.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/simd/erf.hpp"
#include "math/singularities.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

SDVariable erfSlope(In x) { return 2 * std::numbers::inv_sqrtpi * exp(-square(x)); }

constexpr int maxPolygammaOrder = 1000;

/// For x > 0: steps up by the recurrence until the asymptotic series in the Bernoulli numbers holds.
long double positivePolygamma(int n, long double x) {
  constexpr std::array bernoulli = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                                    5.0L / 66, -691.0L / 2730, 7.0L / 6,  -3617.0L / 510};
  // The result is (-1)^(n + 1) n! times this sum, which for n > 0 is Hurwitz's zeta(n + 1, x).
  long double sum = 0;
  while (x < 16 + 2 * n) sum += std::pow(x++, -n - 1);
  sum += (n == 0 ? -std::log(x) : std::pow(x, -n) / n) + std::pow(x, -n - 1) / 2;
  long double factor = (n + 1) * std::pow(x, -n - 2) / 2;
  int k = 2;
  for (const long double number : bernoulli) {
    sum += number * factor;
    factor *= static_cast<long double>((n + k) * (n + k + 1)) / ((k + 1) * (k + 2) * x * x);
    k += 2;
  }
  return (n % 2 == 0 ? -sum : sum) * std::tgamma(n + 1.0L);
}

long double polygammaOf(long double order, long double x) {
  using Limits = std::numeric_limits<long double>;
  if (std::isnan(order) || order < 0 || order > maxPolygammaOrder) return Limits::quiet_NaN();
  const int n = static_cast<int>(order);
  const int parity = n % 2 == 0 ? 1 : -1;
  if (x > 0) return positivePolygamma(n, x);
  if (x == 0) return (std::signbit(x) && parity == 1 ? 1 : -parity) * Limits::infinity();
  const long double above = std::ceil(x) - x;
  if (above == 0) return parity == 1 ? Limits::quiet_NaN() : Limits::infinity();  // a pole, from both sides
  if (std::isnan(above)) return above;
  // The reflection formula's other term has period 1, so it is taken where both arguments lie in (0, 1).
  return parity * (positivePolygamma(n, 1 - x) - positivePolygamma(n, above)) +
         positivePolygamma(n, x - std::floor(x));
}

constexpr NamedFunction polygammaFunction{
    "dodiff_polygamma", []<class T>(T order, T x) { return static_cast<T>(polygammaOf(order, x)); }};

template <class T>
T logGammaOf(T x) {
  int sign = 0;  // std::lgamma would write it to a global
  return static_cast<T>(lgammal_r(x, &sign));
}

constexpr NamedFunction logGammaFunction{"dodiff_lgamma", [](auto x) { return logGammaOf(x); }};

/// In long double, because the C library's narrower forms are up to 7 ULP off.
constexpr NamedFunction gammaFunction{"dodiff_tgamma",
                                      []<class T>(T x) { return static_cast<T>(tgammal(x)); }};

struct Erf {
  static constexpr std::string_view name = "erf";
  static constexpr TypeSet types = types::floating;
  template <Lanes V>
  static V kernel(V x) {
    return simd::erf(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, erfSlope(x))}; }
};

struct Erfc {
  static constexpr std::string_view name = "erfc";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return libm::erfc(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {-chain(g, erfSlope(x))}; }
};

/// 1 / sqrt(2 pi).
constexpr double normalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

struct NormalCdf {
  static constexpr std::string_view name = "normal_cdf";
  static constexpr TypeSet types = types::floating;
  template <Lanes V>
  static V kernel(V x) {
    return simd::normalCdf(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, normalPeak * exp(-0.5 * square(x)))}; }
};

/// For x below -20, by the asymptotic series of Mills's ratio, whose next term is under 1e-17 there. Its
/// derivatives do not cancel, as those of the density over the distribution function would.
SDVariable logOfLowerTail(In x) {
  constexpr int terms = 10;
  const SDVariable small = square(reciprocal(x));
  SDVariable series = (1 - 2 * terms) * small;
  for (int k = terms - 1; k > 0; --k) series = (1 - 2 * k) * small * (1 + series);
  return (-0.5 * x) * x - log(-x) + std::log(normalPeak) + log1p(series);
}

struct Tgamma {
  static constexpr std::string_view name = "tgamma";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return gammaFunction(x);
  }
  static SDVariables doDiff(In g, In x, In y) { return {chain(g, y * digamma(x))}; }
  static Singularity singularity(const SDVariables&) { return atInfiniteResults(); }
};

struct Lgamma {
  static constexpr std::string_view name = "lgamma";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return logGammaFunction(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, digamma(x))}; }
};

struct Polygamma {
  static constexpr std::string_view name = "polygamma";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T order, T x) {
    return polygammaFunction(order, x);
  }
  static SDVariables doDiff(In g, In order, In x, In) {
    return {{}, chain(g, applyElementwise<Polygamma>("polygamma", Operand(order + 1), Operand(x)))};
  }
};

}  // namespace

void registerSpecial(OpRegistry& registry) {
  registerElementwise<Erf, Erfc, NormalCdf, Tgamma, Lgamma, Polygamma>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable erf(const Argument& x) { return applyElementwise<Erf>("erf", x); }
SDVariable erfc(const Argument& x) { return applyElementwise<Erfc>("erfc", x); }
SDVariable normalCdf(const Argument& x) { return applyElementwise<NormalCdf>("normalCdf", x); }
SDVariable tgamma(const Argument& x) { return applyElementwise<Tgamma>("tgamma", x); }
SDVariable lgamma(const Argument& x) { return applyElementwise<Lgamma>("lgamma", x); }
SDVariable digamma(const Argument& x) { return applyElementwise<Polygamma>("digamma", Operand(0), x); }

SDVariable logNormalCdf(const Argument& x) {
  return build("logNormalCdf", x, [&] {
    Input(x).requireType(types::floating);
    // In Float32 the tail would underflow before the series holds.
    const SDVariable wide = inType(x, DataType::Float64);
    const SDVariable isUpper = wide > 0;
    const SDVariable tail = normalCdf(where(isUpper, -wide, wide));
    return inType(where(wide < -20, logOfLowerTail(wide), where(isUpper, log1p(-tail), log(tail))),
                  x.dataType());
  });
}

SDVariable polygamma(int order, const Argument& x) {
  return build("polygamma", x, [&] {
    if (order < 0 || order > maxPolygammaOrder)
      fail("the order must be from 0 to {}, not {}", maxPolygammaOrder, order);
    return applyElementwise<Polygamma>("polygamma", Operand(order), x);
  });
}

}  // namespace dodiff
