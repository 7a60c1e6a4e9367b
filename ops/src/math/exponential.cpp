// Exponentials, logarithms and powers.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/simd_math.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Exp {
  static constexpr std::string_view name = "exp";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static Batch<T> kernel(Batch<T> x) {
    return simd::exp(x);
  }
  static SDVariables doDiff(In g, In, In y) { return {chain(g, y)}; }
};

struct Expm1 {
  static constexpr std::string_view name = "expm1";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static Batch<T> kernel(Batch<T> x) {
    return simd::expm1(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, exp(x))}; }
};

struct Log {
  static constexpr std::string_view name = "log";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static Batch<T> kernel(Batch<T> x) {
    return simd::log(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, x)}; }
};

struct Log1p {
  static constexpr std::string_view name = "log1p";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return std::log1p(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, 1 + x)}; }
};

struct LogAddExp {
  static constexpr std::string_view name = "log_add_exp";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T a, T b) {
    return a == b ? a + std::numbers::ln2_v<T> : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  }
  static SDVariables doDiff(In g, In a, In b, In) {
    const SDVariable lead = where(logicalAnd(isInf(a), a == b), 0, a - b);
    return {chain(g, sigmoid(lead)), chain(g, sigmoid(-lead))};
  }
};

struct Sqrt {
  static constexpr std::string_view name = "sqrt";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return std::sqrt(x);
  }
  static SDVariables doDiff(In g, In, In y) { return {chainOver(g, y + y)}; }
};

struct Rsqrt {
  static constexpr std::string_view name = "rsqrt";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return 1 / std::sqrt(x);
  }
  static SDVariables doDiff(In g, In x, In y) { return {chainOver(chain(g, -0.5 * y), x)}; }
};

struct Pow {
  static constexpr std::string_view name = "pow";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x, T p) {
    return std::pow(x, p);
  }
  static SDVariables doDiff(In g, In x, In p, In y) {
    return {chain(g, chain(p, pow(x, p - 1))), chain(g, chain(y, log(where(x == 0, 1, x))))};
  }
};

}  // namespace

void registerExponential(OpRegistry& registry) {
  registerElementwise<Exp, Expm1, Log, Log1p, LogAddExp, Sqrt, Rsqrt, Pow>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable exp(const Argument& x) { return applyElementwise<Exp>("exp", x); }
SDVariable expm1(const Argument& x) { return applyElementwise<Expm1>("expm1", x); }
SDVariable log(const Argument& x) { return applyElementwise<Log>("log", x); }
SDVariable log1p(const Argument& x) { return applyElementwise<Log1p>("log1p", x); }
SDVariable logAddExp(const Operand& a, const Operand& b) {
  return applyElementwise<LogAddExp>("logAddExp", a, b);
}
SDVariable rsqrt(const Argument& x) { return applyElementwise<Rsqrt>("rsqrt", x); }
SDVariable sqrt(const Argument& x) { return applyElementwise<Sqrt>("sqrt", x); }
SDVariable pow(const Operand& x, const Operand& exponent) {
  return applyElementwise<Pow>("pow", x, exponent);
}

}  // namespace dodiff
