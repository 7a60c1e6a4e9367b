// Ops on truth values, and tests for special numbers.

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct LogicalAnd {
  static constexpr std::string_view name = "logical_and";
  static constexpr TypeSet types = types::boolean;
  template <class T>
  static T kernel(T a, T b) {
    return a && b;
  }
};

struct LogicalOr {
  static constexpr std::string_view name = "logical_or";
  static constexpr TypeSet types = types::boolean;
  template <class T>
  static T kernel(T a, T b) {
    return a || b;
  }
};

struct LogicalXor {
  static constexpr std::string_view name = "logical_xor";
  static constexpr TypeSet types = types::boolean;
  template <class T>
  static T kernel(T a, T b) {
    return a != b;
  }
};

struct LogicalNot {
  static constexpr std::string_view name = "logical_not";
  static constexpr TypeSet types = types::boolean;
  template <class T>
  static T kernel(T x) {
    return !x;
  }
};

struct IsNaN {
  static constexpr std::string_view name = "is_nan";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static Truth<T> kernel(T x) {
    return number::isNaN(x);
  }
};

struct IsInf {
  static constexpr std::string_view name = "is_inf";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static Truth<T> kernel(T x) {
    return number::isInfinite(x);
  }
};

struct IsFinite {
  static constexpr std::string_view name = "is_finite";
  static constexpr TypeSet types = types::differentiable;
  template <class T>
  static Truth<T> kernel(T x) {
    return number::isFinite(x);
  }
};

}  // namespace

void registerLogic(OpRegistry& registry) {
  registerElementwise<LogicalAnd, LogicalOr, LogicalXor, LogicalNot, IsNaN, IsInf, IsFinite>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable logicalAnd(const Operand& a, const Operand& b) {
  return applyElementwise<LogicalAnd>("logicalAnd", a, b);
}
SDVariable logicalOr(const Operand& a, const Operand& b) {
  return applyElementwise<LogicalOr>("logicalOr", a, b);
}
SDVariable logicalXor(const Operand& a, const Operand& b) {
  return applyElementwise<LogicalXor>("logicalXor", a, b);
}
SDVariable logicalNot(const Argument& x) { return applyElementwise<LogicalNot>("logicalNot", x); }
SDVariable isNaN(const Argument& x) { return applyElementwise<IsNaN>("isNaN", x); }
SDVariable isInf(const Argument& x) { return applyElementwise<IsInf>("isInf", x); }
SDVariable isFinite(const Argument& x) { return applyElementwise<IsFinite>("isFinite", x); }

}  // namespace dodiff
