#include <functional>

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "ops/element_functions.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

template <class Compare, TypeSet Types = types::real | types::boolean>
struct Comparison {
  static constexpr TypeSet types = Types;
  template <class T>
  static Truth<T> kernel(T a, T b) {
    return Compare()(a, b);
  }
};

struct Equal : Comparison<std::equal_to<>, types::all> {
  static constexpr std::string_view name = "equal";
};

struct NotEqual : Comparison<std::not_equal_to<>, types::all> {
  static constexpr std::string_view name = "not_equal";
};

struct Less : Comparison<std::less<>> {
  static constexpr std::string_view name = "less";
};

struct LessEqual : Comparison<std::less_equal<>> {
  static constexpr std::string_view name = "less_equal";
};

struct Greater : Comparison<std::greater<>> {
  static constexpr std::string_view name = "greater";
};

struct GreaterEqual : Comparison<std::greater_equal<>> {
  static constexpr std::string_view name = "greater_equal";
};

struct Where {
  static constexpr std::string_view name = "where";
  static constexpr TypeSet types = types::all;
  static constexpr std::size_t conditions = 1;
  template <class T>
  static T kernel(Truth<T> condition, T ifTrue, T ifFalse) {
    return select(condition, ifTrue, ifFalse);
  }
  static SDVariables doDiff(In g, In condition, In, In, In) {
    return {{}, where(condition, g, 0), where(condition, 0, g)};
  }
};

}  // namespace

const ElementFunction& functions::equal = elementFunction<Equal>;
const ElementFunction& functions::notEqual = elementFunction<NotEqual>;
const ElementFunction& functions::less = elementFunction<Less>;
const ElementFunction& functions::lessEqual = elementFunction<LessEqual>;
const ElementFunction& functions::greater = elementFunction<Greater>;
const ElementFunction& functions::greaterEqual = elementFunction<GreaterEqual>;

void registerComparison(OpRegistry& registry) {
  registerElementwise<Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, Where>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable operator==(const Operand& a, const Operand& b) {
  return applyElementwise<Equal>("operator==", a, b);
}
SDVariable operator!=(const Operand& a, const Operand& b) {
  return applyElementwise<NotEqual>("operator!=", a, b);
}
SDVariable operator<(const Operand& a, const Operand& b) { return applyElementwise<Less>("operator<", a, b); }
SDVariable operator<=(const Operand& a, const Operand& b) {
  return applyElementwise<LessEqual>("operator<=", a, b);
}
SDVariable operator>(const Operand& a, const Operand& b) {
  return applyElementwise<Greater>("operator>", a, b);
}
SDVariable operator>=(const Operand& a, const Operand& b) {
  return applyElementwise<GreaterEqual>("operator>=", a, b);
}

SDVariable where(const Operand& condition, const Operand& ifTrue, const Operand& ifFalse) {
  return applyElementwise<Where>("where", condition, ifTrue, ifFalse);
}

}  // namespace dodiff
