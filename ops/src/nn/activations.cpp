#include <numbers>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/simd/math.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Relu {
  static constexpr std::string_view name = "relu";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return select(x <= 0, 0, x);
  }
  // Asking y, not x, lets the forward step run in place.
  static SDVariables doDiff(In g, In, In y) { return {where(y <= 0, 0, g)}; }
};

struct Tanh : Holomorphic {
  static constexpr std::string_view name = "tanh";
  template <Lanes V>
  static V kernel(V x) {
    if constexpr (ComplexNumber<V>) {
      return libm::tanh(x);
    } else {
      return simd::tanh(x);
    }
  }
  static SDVariables doDiff(In g, In, In y) { return {chain(g, 1 - square(y))}; }
};

/// sigmoid(x) sigmoid(-x). In y (1 - y), the second factor would cancel to 0 in the upper tail.
struct SigmoidSlope {
  static constexpr std::string_view name = "sigmoid_slope";
  static constexpr TypeSet types = types::floating;
  template <Lanes V>
  static V kernel(V x) {
    return simd::sigmoidSlope(x);
  }
  static SDVariables doDiff(In g, In x, In y) { return {chain(g, y * tanh(-0.5 * x))}; }
};

struct Sigmoid {
  static constexpr std::string_view name = "sigmoid";
  static constexpr TypeSet types = types::floating;
  template <Lanes V>
  static V kernel(V x) {
    return simd::sigmoid(x);
  }
  static SDVariables doDiff(In g, In x, In) {
    return {chain(g, applyElementwise<SigmoidSlope>("sigmoid", Operand(x)))};
  }
};

struct Softplus {
  static constexpr std::string_view name = "softplus";
  static constexpr TypeSet types = types::floating;
  template <Lanes V>
  static V kernel(V x) {
    return simd::softplus(x);
  }
  static SDVariables doDiff(In g, In x, In) { return {chain(g, sigmoid(x))}; }
};

struct Softsign {
  static constexpr std::string_view name = "softsign";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return select(number::isInfinite(x), number::copySign(T{1}, x), x / (1 + number::abs(x)));
  }
  static SDVariables doDiff(In g, In x, In) { return {chainOver(g, square(1 + abs(x)))}; }
};

/// GELU by tanh is x sigmoid(u), with u = x (linear + cubic x^2). That does not cancel in the lower tail, as
/// x (1 + tanh(u / 2)) / 2 would.
constexpr double geluLinear = 4 * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
constexpr double geluCubic = 0.044715 * geluLinear;

template <class V, class T = Plain<V>>
V geluArgument(const V& x) {
  return x * (static_cast<T>(geluLinear) + static_cast<T>(geluCubic) * (x * x));
}

/// a b, but 0 where b is, which gives the limits at infinity.
template <class V, class T = Plain<V>>
V damped(const V& a, const V& b) {
  return select(b == V(T{0}), b, a * b);
}

struct TanhGeluSlope {
  static constexpr std::string_view name = "tanh_gelu_slope";
  static constexpr TypeSet types = types::floating;
  template <Lanes V>
  static V kernel(V x) {
    using T = Plain<V>;
    const V u = geluArgument(x);
    const V small = simd::expOfNonPositive(-simd::magnitude(u));
    const V upper = T{1} / (small + T{1});
    const V lower = small * upper;
    const V growth = x * (static_cast<T>(geluLinear) + static_cast<T>(3 * geluCubic) * (x * x));
    return select(u < V(T{0}), lower, upper) + damped(growth, lower * upper);
  }
  static SDVariables doDiff(In g, In x, In) {
    const SDVariable u = x * (geluLinear + geluCubic * square(x));
    const SDVariable bend = 2 * geluLinear + 12 * geluCubic * square(x) -
                            x * square(geluLinear + 3 * geluCubic * square(x)) * tanh(0.5 * u);
    return {chain(g, chain(applyElementwise<SigmoidSlope>("gelu", Operand(u)), bend))};
  }
};

struct TanhGelu {
  static constexpr std::string_view name = "tanh_gelu";
  static constexpr TypeSet types = types::floating;
  template <Lanes V>
  static V kernel(V x) {
    return damped(x, simd::sigmoid(geluArgument(x)));
  }
  static SDVariables doDiff(In g, In x, In) {
    return {chain(g, applyElementwise<TanhGeluSlope>("gelu", Operand(x)))};
  }
};

/// An activation that is made of other ops.
template <class Body>
SDVariable compose(std::string_view function, const Argument& x, const Body& body) {
  return build(function, x, [&] {
    Input(x).requireType(types::floating);
    return body();
  });
}

}  // namespace

void registerActivations(OpRegistry& registry) {
  registerElementwise<Relu, Tanh, Sigmoid, SigmoidSlope, Softplus, Softsign, TanhGelu, TanhGeluSlope>(
      registry);
}

}  // namespace detail

using namespace detail;

SDVariable relu(const Argument& x) { return applyElementwise<Relu>("relu", x); }
SDVariable tanh(const Argument& x) { return applyElementwise<Tanh>("tanh", x); }
SDVariable sigmoid(const Argument& x) { return applyElementwise<Sigmoid>("sigmoid", x); }
SDVariable softsign(const Argument& x) { return applyElementwise<Softsign>("softsign", x); }
SDVariable softplus(const Argument& x) { return applyElementwise<Softplus>("softplus", x); }

SDVariable logSigmoid(const Argument& x) {
  return compose("logSigmoid", x, [&] { return -softplus(-x); });
}

SDVariable leakyRelu(const Argument& x, double alpha) {
  return compose("leakyRelu", x, [&] { return prelu(x, scalarLike(x, alpha)); });
}

SDVariable elu(const Argument& x, double alpha) {
  return compose("elu", x, [&] { return where(x > 0, x, alpha * expm1(x)); });
}

SDVariable prelu(const Argument& x, const Companion& alpha) {
  return buildOn<2>("prelu", {x, alpha}, [&](In, In slope) {
    Input(x).requireType(types::floating);
    return where(x <= 0, chain(slope, x), x);
  });
}

SDVariable selu(const Argument& x) {
  // Klambauer and others' constants, which keep a mean of 0 and a variance of 1.
  return compose("selu", x, [&] { return 1.0507009873554805 * elu(x, 1.6732632423543772); });
}

SDVariable hardSigmoid(const Argument& x) {
  return compose("hardSigmoid", x, [&] { return where(x <= -3, 0, where(x >= 3, 1, (x + 3) / 6)); });
}

// In these two, chain gives the limit at -inf, which is 0.

SDVariable swish(const Argument& x) {
  return compose("swish", x, [&] { return chain(x, sigmoid(x)); });
}

SDVariable gelu(const Argument& x, const GeluAttrs& attrs) {
  return compose("gelu", x, [&] {
    return attrs.approximate ? applyElementwise<TanhGelu>("gelu", x) : chain(x, normalCdf(x));
  });
}

}  // namespace dodiff
