// The arithmetic of the chain rule: its product, quotient and sum, and the conjugate of a complex slope.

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
    return select(a == T{0} || b == T{0}, T{0}, number::product(a, b));
  }
  static SDVariables doDiff(In g, In a, In b, In) {
    return {chain(g, conjIfComplex(b)), chain(g, conjIfComplex(a))};
  }
};

struct ChainOver {
  static constexpr std::string_view name = "chain_over";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static T kernel(T a, T b) {
    const Truth<T> infiniteDivisor = number::isInfinite(b);
    return select(a == T{0} || infiniteDivisor, T{0}, a / b);
  }
  static SDVariables doDiff(In g, In, In b, In y) { return quotientRule(g, b, y); }
};

struct Accumulate {
  static constexpr std::string_view name = "accumulate";
  static constexpr bool adds = true;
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
    return number::conjugate(x);
  }
  static SDVariables doDiff(In g, In, In) { return {conjIfComplex(g)}; }
};

}  // namespace

SDVariable accumulate(const SDVariable& a, const SDVariable& b) {
  return applyElementwise<Accumulate>("accumulate", Operand(a), Operand(b));
}

SDVariable chainOver(const SDVariable& a, const SDVariable& b) {
  return applyElementwise<ChainOver>("chainOver", Operand(a), Operand(b));
}

SDVariables quotientRule(In gradient, In divisor, In quotient) {
  const SDVariable ofDividend = chainOver(gradient, conjIfComplex(divisor));
  return {ofDividend, chain(ofDividend, chain(-1, conjIfComplex(quotient)))};
}

void registerChain(OpRegistry& registry) {
  registerElementwise<Chain, ChainOver, Accumulate, Conj>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable chain(const Operand& a, const Operand& b) { return applyElementwise<Chain>("chain", a, b); }
SDVariable conj(const Argument& x) { return applyElementwise<Conj>("conj", x); }

}  // namespace dodiff
