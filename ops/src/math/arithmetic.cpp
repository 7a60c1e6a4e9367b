#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "math/singularities.hpp"
#include "ops/element_functions.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Add {
  static constexpr std::string_view name = "add";
  static constexpr bool adds = true;
  static constexpr TypeSet types = types::numeric;
  template <class T>
  static T kernel(T a, T b) {
    return a + b;
  }
  static SDVariables doDiff(In g, In, In, In) { return {g, g}; }
};

struct Subtract {
  static constexpr std::string_view name = "subtract";
  static constexpr TypeSet types = types::numeric;
  template <class T>
  static T kernel(T a, T b) {
    return a - b;
  }
  static SDVariables doDiff(In g, In, In, In) { return {g, -g}; }
};

struct Multiply {
  static constexpr std::string_view name = "multiply";
  static constexpr TypeSet types = types::numeric;
  template <class T>
  static T kernel(T a, T b) {
    return number::product(a, b);
  }
  static SDVariables doDiff(In g, In a, In b, In) {
    return {chain(g, conjIfComplex(b)), chain(g, conjIfComplex(a))};
  }
};

struct Divide {
  static constexpr std::string_view name = "divide";
  static constexpr TypeSet types = types::numeric;
  static constexpr TypeSet failingTypes = types::integer;
  template <class T>
  static T kernel(T a, T b) {
    return number::quotient(a, b);
  }
  static SDVariables doDiff(In g, In, In b, In y) { return quotientRule(g, b, y); }
  static Singularity singularity(const SDVariables& arguments) { return poleAtZeroOf(arguments[1]); }
};

struct Negative {
  static constexpr std::string_view name = "negative";
  static constexpr TypeSet types = types::numeric;
  template <class T>
  static T kernel(T x) {
    return -x;
  }
  static SDVariables doDiff(In g, In, In) { return {-g}; }
};

struct Square {
  static constexpr std::string_view name = "square";
  static constexpr TypeSet types = types::numeric;
  template <class T>
  static T kernel(T x) {
    return x * x;
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, conjIfComplex(x + x))}; }
};

struct Reciprocal {
  static constexpr std::string_view name = "reciprocal";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static T kernel(T x) {
    return T{1} / x;
  }
  static SDVariables doDiff(In g, In x, In y) { return {quotientRule(g, x, y)[1]}; }
  static Singularity singularity(const SDVariables& arguments) { return poleAtZeroOf(arguments[0]); }
};

/// `a = a op b`, with errors that name the line of b: a reference cannot note its own.
template <class Op>
SDVariable& rebind(std::string_view caller, SDVariable& a, const Operand& b) {
  return a = applyElementwise<Op>(caller, Operand(a, b.variable().location()), b);
}

}  // namespace

const ElementFunction& functions::add = elementFunction<Add>;
const ElementFunction& functions::subtract = elementFunction<Subtract>;
const ElementFunction& functions::multiply = elementFunction<Multiply>;
const ElementFunction& functions::divide = elementFunction<Divide>;

void registerArithmetic(OpRegistry& registry) {
  registerElementwise<Add, Subtract, Multiply, Divide, Negative, Square, Reciprocal>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable operator+(const Operand& a, const Operand& b) { return applyElementwise<Add>("operator+", a, b); }
SDVariable operator-(const Operand& a, const Operand& b) {
  return applyElementwise<Subtract>("operator-", a, b);
}
SDVariable operator*(const Operand& a, const Operand& b) {
  return applyElementwise<Multiply>("operator*", a, b);
}
SDVariable operator/(const Operand& a, const Operand& b) {
  return applyElementwise<Divide>("operator/", a, b);
}
SDVariable operator-(const Argument& x) { return applyElementwise<Negative>("operator-", x); }
SDVariable square(const Argument& x) { return applyElementwise<Square>("square", x); }
SDVariable reciprocal(const Argument& x) { return applyElementwise<Reciprocal>("reciprocal", x); }

SDVariable& operator+=(SDVariable& a, const Operand& b) { return rebind<Add>("operator+=", a, b); }
SDVariable& operator-=(SDVariable& a, const Operand& b) { return rebind<Subtract>("operator-=", a, b); }
SDVariable& operator*=(SDVariable& a, const Operand& b) { return rebind<Multiply>("operator*=", a, b); }
SDVariable& operator/=(SDVariable& a, const Operand& b) { return rebind<Divide>("operator/=", a, b); }

}  // namespace dodiff
