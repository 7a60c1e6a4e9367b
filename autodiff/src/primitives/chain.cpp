// The arithmetic of the chain rule: its product, its sum, and the conjugate of a complex slope.

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Chain {
  static constexpr std::string_view name = "chain";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static T kernel(T a, T b) {
    return (a == T{0}) | (b == T{0}) ? T{0} : a * b;
  }
  static SDVariables doDiff(In g, In a, In b, In) {
    return {chain(g, conjIfComplex(b)), chain(g, conjIfComplex(a))};
  }
};

struct Accumulate {
  static constexpr std::string_view name = "accumulate";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static T kernel(T a, T b) {
    return a + b;
  }
  static SDVariables doDiff(In g, In, In, In) { return {g, g}; }
};

struct Conj {
  static constexpr std::string_view name = "conj";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static T kernel(T x) {
    return conjugate(x);
  }
  static SDVariables doDiff(In g, In, In) { return {conjIfComplex(g)}; }
};

}  // namespace

SDVariable accumulate(const SDVariable& a, const SDVariable& b) {
  return applyElementwise<Accumulate>("accumulate", Operand(a), Operand(b));
}

SDVariable conjIfComplex(const SDVariable& x) { return types::complex.has(x.dataType()) ? conj(x) : x; }

void registerChain(OpRegistry& registry) { registerElementwise<Chain, Accumulate, Conj>(registry); }

}  // namespace detail

using namespace detail;

SDVariable chain(const Operand& a, const Operand& b) { return applyElementwise<Chain>("chain", a, b); }
SDVariable conj(const Argument& x) { return applyElementwise<Conj>("conj", x); }

}  // namespace dodiff
