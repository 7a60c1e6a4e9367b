// Exponentials, logarithms and powers.

#include <cmath>
#include <numbers>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/simd/math.hpp"
#include "math/singularities.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

// Far from 0 the plain formulas do not cancel, and are right at the infinities.

template <class T>
std::complex<T> complexExpm1(std::complex<T> z) {
  if (std::abs(z.real()) > 1) return std::exp(z) - T{1};
  const T halfSine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * halfSine * halfSine,
          std::exp(z.real()) * std::sin(z.imag())};
}

template <class T>
std::complex<T> complexLog1p(std::complex<T> z) {
  if (2 * std::abs(z) > 1) return std::log(z + T{1});
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2,
          std::atan2(z.imag(), 1 + z.real())};
}

/// A small whole power is a product, so that a real result has no imaginary part to mislead a branch cut.
template <class T>
std::complex<T> complexPow(std::complex<T> z, std::complex<T> p) {
  constexpr T mostFactors = 64;
  if (p != std::complex<T>(std::round(p.real())) || std::abs(p) > mostFactors) return std::pow(z, p);
  std::complex<T> product = 1;
  for (auto bits = static_cast<unsigned>(std::abs(p)); bits != 0; bits /= 2, z *= z) {
    if (bits % 2 == 1) product *= z;
  }
  return p.real() < 0 ? T{1} / product : product;
}

struct Exp : Holomorphic {
  static constexpr std::string_view name = "exp";
  template <Lanes V>
  static V kernel(V x) {
    if constexpr (ComplexNumber<V>) {
      return libm::exp(x);
    } else {
      return simd::exp(x);
    }
  }
  static SDVariables doDiff(In g, In, In y) { return {chain(g, y)}; }
};

struct Expm1 : Holomorphic {
  static constexpr std::string_view name = "expm1";
  template <Lanes V>
  static V kernel(V x) {
    if constexpr (ComplexNumber<V>) {
      return NamedFunction{"dodiff_expm1", [](auto z) { return complexExpm1(z); }}(x);
    } else {
      return simd::expm1(x);
    }
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, exp(x))}; }
};

struct Log : Holomorphic {
  static constexpr std::string_view name = "log";
  template <Lanes V>
  static V kernel(V x) {
    if constexpr (ComplexNumber<V>) {
      return libm::log(x);
    } else {
      return simd::log(x);
    }
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, x)}; }
  static Singularity singularity(const SDVariables& arguments) { return poleAtZeroOf(arguments[0]); }
};

struct Log1p : Holomorphic {
  static constexpr std::string_view name = "log1p";
  template <Lanes V>
  static V kernel(V x) {
    if constexpr (ComplexNumber<V>) {
      return NamedFunction{"dodiff_log1p", [](auto z) { return complexLog1p(z); }}(x);
    } else {
      return simd::log1p(x);
    }
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, 1 + x)}; }
  static Singularity singularity(const SDVariables&) { return atInfiniteResults(); }
};

struct Log2 {
  static constexpr std::string_view name = "log2";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return NamedFunction{"log2", [](auto y) { return std::log2(y); }}(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(std::numbers::log2e * g, x)}; }
  static Singularity singularity(const SDVariables& arguments) { return poleAtZeroOf(arguments[0]); }
};

struct Log10 {
  static constexpr std::string_view name = "log10";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return NamedFunction{"log10", [](auto y) { return std::log10(y); }}(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(std::numbers::log10e * g, x)}; }
  static Singularity singularity(const SDVariables& arguments) { return poleAtZeroOf(arguments[0]); }
};

struct LogAddExp {
  static constexpr std::string_view name = "log_add_exp";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T a, T b) {
    const T unequal = select(a < b, b, a) + libm::log1p(libm::exp(-number::abs(a - b)));
    return select(a == b, a + std::numbers::ln2_v<Plain<T>>, unequal);
  }
  static SDVariables doDiff(In g, In a, In b, In) {
    const SDVariable lead = where(logicalAnd(isInf(a), a == b), 0, a - b);
    return {chain(g, sigmoid(lead)), chain(g, sigmoid(-lead))};
  }
};

struct Sqrt : Holomorphic {
  static constexpr std::string_view name = "sqrt";
  template <class T>
  static T kernel(T x) {
    return number::sqrt(x);
  }
  static SDVariables doDiff(In g, In, In y) { return {chainOver(g, y + y)}; }
  static Singularity singularity(const SDVariables& arguments) { return rootAtZeroOf(arguments[0]); }
};

struct Rsqrt : Holomorphic {
  static constexpr std::string_view name = "rsqrt";
  template <class T>
  static T kernel(T x) {
    return T{1} / number::sqrt(x);
  }
  static SDVariables doDiff(In g, In x, In y) { return {chainOver(chain(g, -0.5 * y), x)}; }
  static Singularity singularity(const SDVariables& arguments) { return poleAtZeroOf(arguments[0]); }
};

/// In long double, because the C library's cbrt(27.0) is not 3.
constexpr NamedFunction cubeRootFunction{"dodiff_cbrt",
                                         []<class T>(T x) { return static_cast<T>(cbrtl(x)); }};

struct Cbrt {
  static constexpr std::string_view name = "cbrt";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return cubeRootFunction(x);
  }
  static SDVariables doDiff(In g, In, In y) { return {chainOver(g, 3 * square(y))}; }
  static Singularity singularity(const SDVariables& arguments) { return rootAtZeroOf(arguments[0]); }
};

struct Pow : Holomorphic {
  static constexpr std::string_view name = "pow";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x, T p) {
    if constexpr (ComplexNumber<T>) {
      return NamedFunction{"dodiff_pow", [](auto z, auto power) { return complexPow(z, power); }}(x, p);
    } else {
      const auto call = [&] { return libm::pow(x, p); };  // which a square, and its slope, do without
      return select(p == 2, x * x, [&] { return select(p == 1, x, call); });
    }
  }
  static SDVariables doDiff(In g, In x, In p, In y) {
    return {chain(g, chain(p, pow(x, p - 1))), chain(g, chain(y, log(where(x == 0, 1, x))))};
  }
  /// At x = 0, the derivatives of orders above p are infinite, unless p is whole.
  static Singularity singularity(const SDVariables& arguments) {
    const Variable& p = Access::variable(arguments[1]);
    if (p.kind != VariableType::Constant || !p.number) return rootAtZeroOf(arguments[0]);
    const auto power = p.number->toArray(DataType::Float64).item<double>();
    constexpr double highestOrder = 100;
    if (power < 0) return poleAtZeroOf(arguments[0]);
    const bool hasOne = power < highestOrder && power != std::floor(power);
    return hasOne ? rootAtZeroOf(arguments[0], static_cast<int>(std::ceil(power))) : Singularity();
  }
};

}  // namespace

void registerExponential(OpRegistry& registry) {
  registerElementwise<Exp, Expm1, Log, Log1p, Log2, Log10, LogAddExp, Sqrt, Rsqrt, Cbrt, Pow>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable exp(const Argument& x) { return applyElementwise<Exp>("exp", x); }
SDVariable expm1(const Argument& x) { return applyElementwise<Expm1>("expm1", x); }
SDVariable log(const Argument& x) { return applyElementwise<Log>("log", x); }
SDVariable log1p(const Argument& x) { return applyElementwise<Log1p>("log1p", x); }
SDVariable log2(const Argument& x) { return applyElementwise<Log2>("log2", x); }
SDVariable log10(const Argument& x) { return applyElementwise<Log10>("log10", x); }
SDVariable cbrt(const Argument& x) { return applyElementwise<Cbrt>("cbrt", x); }
SDVariable logAddExp(const Operand& a, const Operand& b) {
  return applyElementwise<LogAddExp>("logAddExp", a, b);
}
SDVariable rsqrt(const Argument& x) { return applyElementwise<Rsqrt>("rsqrt", x); }
SDVariable sqrt(const Argument& x) { return applyElementwise<Sqrt>("sqrt", x); }
SDVariable pow(const Operand& x, const Operand& exponent) {
  return applyElementwise<Pow>("pow", x, exponent);
}

}  // namespace dodiff
