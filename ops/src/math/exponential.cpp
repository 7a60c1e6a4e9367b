// Exponentials, logarithms and powers.

#include <cmath>

#include "dodiff/ops/math.hpp"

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

struct Sqrt {
  static constexpr std::string_view name = "sqrt";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return std::sqrt(x);
  }
  static SDVariables doDiff(In g, In, In y) { return {chainOver(g, y + y)}; }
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

void registerExponential(OpRegistry& registry) { registerElementwise<Exp, Expm1, Log, Sqrt, Pow>(registry); }

}  // namespace detail

using namespace detail;

SDVariable exp(const Argument& x) { return applyElementwise<Exp>("exp", x); }
SDVariable expm1(const Argument& x) { return applyElementwise<Expm1>("expm1", x); }
SDVariable log(const Argument& x) { return applyElementwise<Log>("log", x); }
SDVariable sqrt(const Argument& x) { return applyElementwise<Sqrt>("sqrt", x); }
SDVariable pow(const Operand& x, const Operand& exponent) {
  return applyElementwise<Pow>("pow", x, exponent);
}

}  // namespace dodiff
