// Ops with a kink where an order changes.

#include <limits>

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "math/times_sign.hpp"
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
    return select(a > b || number::isNaN(a), a, b);
  }
  static SDVariables doDiff(In g, In a, In b, In y) { return selectionRule(g, a, b, y); }
};

struct Minimum {
  static constexpr std::string_view name = "minimum";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T a, T b) {
    return select(a < b || number::isNaN(a), a, b);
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

/// g times the sign of x, as in the gradient of |x|. At x = 0 its slope in x is 0, but where g is 0 too, the
/// kink may be only apparent, as in |x|^2. The slope there is g / 0, which is 0 if g is masked, and else not
/// finite.
struct TimesSign {
  static constexpr std::string_view name = "times_sign";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T g, T x) {
    const T sign = select(number::isNaN(x), x, select(x > 0, T{1}, T{-1}));
    return select(g == 0 || x == 0, 0, g * sign);
  }
  static SDVariables doDiff(In upstream, In g, In x, In) {
    const SDVariable width =
        where(logicalAnd(x == 0, g == 0), 0, scalarLike(x, std::numeric_limits<double>::infinity()));
    return {timesSign(upstream, x), chainOver(chain(upstream, g), width)};
  }
};

/// g where x is the maximum or minimum `result`, or is NaN; elsewhere 0.
struct WhereAttained {
  static constexpr std::string_view name = "where_attained";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T g, T x, T result) {
    const T ifUnequal = select(number::isNaN(x), g, T{0});
    return select(x == result, g, ifUnequal);
  }
  static SDVariables doDiff(In upstream, In, In x, In result, In) {
    return {whereAttained(upstream, x, result), {}, {}};
  }
};

struct Abs {
  static constexpr std::string_view name = "abs";
  static constexpr TypeSet types = types::numeric;
  template <class T>
  static auto kernel(T x) {
    return number::abs(x);
  }
  static SDVariables doDiff(In g, In x, In y) {
    if (!types::complex.has(x.dataType())) return {timesSign(g, x)};
    return {makeComplex(chain(g, chainOver(real(x), y)), chain(g, chainOver(imag(x), y)))};
  }
  static Singularity singularity(const SDVariables&) { return {.order = 2}; }
};

struct Sign {
  static constexpr std::string_view name = "sign";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T x) {
    return select(number::isNaN(x), x, select(x > 0, T{1}, select(x < T{0}, -T{1}, T{0})));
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

SDVariable whereAttained(const Operand& value, In x, In result) {
  return applyElementwise<WhereAttained>("whereAttained", value, Operand(stopGradient(x)),
                                         Operand(stopGradient(result)));
}

SDVariable timesSign(In g, In x) { return applyElementwise<TimesSign>("timesSign", Operand(g), Operand(x)); }

void registerOrdering(OpRegistry& registry) {
  registerElementwise<TimesSign, WhereAttained, Maximum, Minimum, Clip, Abs, Sign>(registry);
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
