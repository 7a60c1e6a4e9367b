// The trigonometric and hyperbolic functions and their inverses, but for tanh, which is an activation.

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/simd/trig.hpp"
#include "math/singularities.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// 1 - x^2, without cancellation near 1.
SDVariable oneLessSquare(In x) { return (1 - x) * (1 + x); }

struct Sin : Holomorphic {
  static constexpr std::string_view name = "sin";
  template <Lanes V>
  static V kernel(V x) {
    if constexpr (ComplexNumber<V>) {
      return libm::sin(x);
    } else {
      return simd::sin(x);
    }
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, cos(x))}; }
};

struct Cos : Holomorphic {
  static constexpr std::string_view name = "cos";
  template <Lanes V>
  static V kernel(V x) {
    if constexpr (ComplexNumber<V>) {
      return libm::cos(x);
    } else {
      return simd::cos(x);
    }
  }
  static SDVariables doDiff(In g, In x, In) { return {-chain(g, sin(x))}; }
};

struct Tan : Holomorphic {
  static constexpr std::string_view name = "tan";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::tan(x);
  }
  static SDVariables doDiff(In g, In, In y) { return {chain(g, 1 + square(y))}; }
};

/// A base for the functions whose slope is infinite at -1 and 1.
struct SteepAtOne : Holomorphic {
  static Singularity singularity(const SDVariables&) {
    return {.order = 1, .gap = [](const DifferentialFunction& op) { return oneLessSquare(op.arg()); }};
  }
};

struct Asin : SteepAtOne {
  static constexpr std::string_view name = "asin";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::asin(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, sqrt(oneLessSquare(x)))}; }
};

struct Acos : SteepAtOne {
  static constexpr std::string_view name = "acos";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::acos(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {-chainOver(g, sqrt(oneLessSquare(x)))}; }
};

struct Atan : Holomorphic {
  static constexpr std::string_view name = "atan";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::atan(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, 1 + square(x))}; }
};

struct Sinh : Holomorphic {
  static constexpr std::string_view name = "sinh";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::sinh(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, cosh(x))}; }
};

struct Cosh : Holomorphic {
  static constexpr std::string_view name = "cosh";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::cosh(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, sinh(x))}; }
};

struct Asinh : Holomorphic {
  static constexpr std::string_view name = "asinh";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::asinh(x);
  }
  static SDVariables doDiff(In g, In x, In) {
    return {chainOver(g, types::complex.has(x.dataType()) ? sqrt(1 + square(x)) : hypot(x, 1))};
  }
};

struct Acosh : SteepAtOne {
  static constexpr std::string_view name = "acosh";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::acosh(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, sqrt(x - 1) * sqrt(x + 1))}; }
};

struct Atanh : Holomorphic {
  static constexpr std::string_view name = "atanh";
  static constexpr int cost = libraryCallCost;
  template <class T>
  static T kernel(T x) {
    return libm::atanh(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, oneLessSquare(x))}; }
  static Singularity singularity(const SDVariables&) { return atInfiniteResults(); }
};

struct Hypot {
  static constexpr std::string_view name = "hypot";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T a, T b) {
    return libm::hypot(a, b);
  }
  static SDVariables doDiff(In g, In a, In b, In y) {
    return {chain(g, chainOver(a, y)), chain(g, chainOver(b, y))};
  }
  static Singularity singularity(const SDVariables&) { return {.order = 2}; }
};

struct Atan2 {
  static constexpr std::string_view name = "atan2";
  static constexpr int cost = libraryCallCost;
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T y, T x) {
    return libm::atan2(y, x);
  }
  static SDVariables doDiff(In g, In y, In x, In) {
    const SDVariable radius = hypot(y, x);  // divided by twice, since its square may overflow
    const SDVariable scaled = chainOver(g, radius);
    return {chain(scaled, chainOver(x, radius)), -chain(scaled, chainOver(y, radius))};
  }
};

}  // namespace

void registerTrigonometric(OpRegistry& registry) {
  registerElementwise<Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Hypot, Atan2>(
      registry);
}

}  // namespace detail

using namespace detail;

SDVariable sin(const Argument& x) { return applyElementwise<Sin>("sin", x); }
SDVariable cos(const Argument& x) { return applyElementwise<Cos>("cos", x); }
SDVariable tan(const Argument& x) { return applyElementwise<Tan>("tan", x); }
SDVariable asin(const Argument& x) { return applyElementwise<Asin>("asin", x); }
SDVariable acos(const Argument& x) { return applyElementwise<Acos>("acos", x); }
SDVariable atan(const Argument& x) { return applyElementwise<Atan>("atan", x); }
SDVariable sinh(const Argument& x) { return applyElementwise<Sinh>("sinh", x); }
SDVariable cosh(const Argument& x) { return applyElementwise<Cosh>("cosh", x); }
SDVariable asinh(const Argument& x) { return applyElementwise<Asinh>("asinh", x); }
SDVariable acosh(const Argument& x) { return applyElementwise<Acosh>("acosh", x); }
SDVariable atanh(const Argument& x) { return applyElementwise<Atanh>("atanh", x); }
SDVariable hypot(const Operand& a, const Operand& b) { return applyElementwise<Hypot>("hypot", a, b); }
SDVariable atan2(const Operand& y, const Operand& x) { return applyElementwise<Atan2>("atan2", y, x); }

}  // namespace dodiff
