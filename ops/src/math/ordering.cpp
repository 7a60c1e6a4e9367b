// Ops with a kink where an order changes.

#include <cmath>

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/element_functions.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Maximum {
  static constexpr std::string_view name = "maximum";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T a, T b) {
    return a > b || std::isnan(a) ? a : b;
  }
  static SDVariables doDiff(In g, In a, In b, In y) { return selectionRule(g, a, b, y); }
};

struct Minimum {
  static constexpr std::string_view name = "minimum";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T a, T b) {
    return a < b || std::isnan(a) ? a : b;
  }
  static SDVariables doDiff(In g, In a, In b, In y) { return selectionRule(g, a, b, y); }
};

struct Clip {
  static constexpr std::string_view name = "clip";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T x, T low, T high) {
    return Minimum::kernel(Maximum::kernel(x, low), high);
  }
  static SDVariables doDiff(In g, In x, In low, In high, In) {
    const SDVariable above = logicalOr(x > high, low > high);
    const SDVariable notAbove = where(above, 0, g);
    const SDVariable below = x < low;
    return {where(below, 0, notAbove), where(below, notAbove, 0), where(above, g, 0)};
  }
};

struct Abs {
  static constexpr std::string_view name = "abs";
  static constexpr TypeSet types = types::numeric;
  template <class T>
  static auto kernel(T x) {
    if constexpr (std::integral<T>) {
      return static_cast<T>(x > 0 ? x : -x);
    } else {
      return std::abs(x);
    }
  }
  static SDVariables doDiff(In g, In x, In y) {
    if (!types::complex.has(x.dataType())) return {chain(g, sign(x))};
    return {makeComplex(chain(g, chainOver(real(x), y)), chain(g, chainOver(imag(x), y)))};
  }
};

struct Sign {
  static constexpr std::string_view name = "sign";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T x) {
    return std::isnan(x) ? x : static_cast<T>((T{0} < x) - (x < T{0}));
  }
};

}  // namespace

const ElementFunction& functions::maximum = elementFunction<Maximum>;
const ElementFunction& functions::minimum = elementFunction<Minimum>;

SDVariables selectionRule(In gradient, In a, In b, In result) {
  const SDVariable tie = a == b;
  const SDVariable half = gradient * 0.5;
  return {where(tie, half, where(result == b, 0, gradient)),
          where(tie, half, where(result == a, 0, gradient))};
}

SDVariable attains(In x, In result) { return cast(logicalOr(x == result, isNaN(x)), x.dataType()); }

void registerOrdering(OpRegistry& registry) {
  registerElementwise<Maximum, Minimum, Clip, Abs, Sign>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable maximum(const Operand& a, const Operand& b) { return applyElementwise<Maximum>("maximum", a, b); }
SDVariable minimum(const Operand& a, const Operand& b) { return applyElementwise<Minimum>("minimum", a, b); }
SDVariable clip(const Argument& x, const Operand& low, const Operand& high) {
  return applyElementwise<Clip>("clip", x, low, high);
}
SDVariable abs(const Argument& x) { return applyElementwise<Abs>("abs", x); }
SDVariable sign(const Argument& x) { return applyElementwise<Sign>("sign", x); }

}  // namespace dodiff
