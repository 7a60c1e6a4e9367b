// An elementwise op is a struct:
//
//   struct Exp {
//     static constexpr std::string_view name = "exp";
//     static constexpr TypeSet types = types::floating;
//     template <class T>
//     static Batch<T> kernel(Batch<T> x) { return simd::exp(x); }  // or on single values: T kernel(T x)
//     static SDVariables doDiff(In g, In x, In y) { return {chain(g, y)}; }
//   };
//
// doDiff takes the gradient, each argument and the result. The struct may also set `conditions`,
// `holomorphic`, its `cost`, its `singularity`, and `failingTypes`, in which its kernel may throw. This
// header brings in xtensor.
#pragma once

#include <bit>
#include <utility>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/build.hpp"
#include "autodiff/elementwise.hpp"
#include "linalg/elementwise/element_code.hpp"

namespace dodiff::detail {

/// A base for the functions that extend to complex numbers, with the same rule.
struct Holomorphic {
  static constexpr TypeSet types = types::differentiable;
  static constexpr bool holomorphic = true;
};

/// What a SIMD kernel takes at once: a register of real numbers, or one complex number.
template <class T>
using Lanes = std::conditional_t<isComplex<T>, T, Batch<RealOf<T>>>;

template <class Op>
ElementCode codeOf(DataType type) {
  ElementCode code =
      dispatch<Op::types>(type, []<class T>() { return elementCode<&Op::template kernel<T>>(); });
  if constexpr (requires { Op::failingTypes; }) code.canFail = Op::failingTypes.has(type);
  if constexpr (requires { Op::cost; }) code.cost = Op::cost;
  return code;
}

template <class Op>
inline constexpr ElementFunction elementFunction = [] {
  using AnyType = std::tuple_element_t<std::countr_zero(Op::types.bits), ElementTypes>;
  constexpr std::size_t arity = ElementLoops<&Op::template kernel<AnyType>>::arity;
  ElementFunction function{Op::name, arity, 0, Op::types, codeOf<Op>, nullptr};
  if constexpr (requires { Op::conditions; }) function.conditions = Op::conditions;
  if constexpr (requires { Op::holomorphic; }) function.holomorphic = Op::holomorphic;
  if constexpr (requires { &Op::singularity; }) function.singularity = &Op::singularity;
  if constexpr (requires { &Op::doDiff; }) {
    function.doDiff = [](In gradient, const SDVariables& arguments, In result) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return Op::doDiff(gradient, arguments[I]..., result);
      }(std::make_index_sequence<arity>());
    };
  }
  return function;
}();

/// An Argument as an Operand that keeps its location.
inline Operand asOperand(const Argument& argument) { return {argument, argument.location()}; }
inline Operand asOperand(const Operand& operand) { return operand; }

template <class Op, class... Operands>
SDVariable applyElementwise(std::string_view caller, const Operands&... operands) {
  return applyElementwise(caller, elementFunction<Op>, {asOperand(operands)...});
}

template <class... Ops>
void registerElementwise(OpRegistry& registry) {
  (registerElementwise(registry, elementFunction<Ops>), ...);
}

}  // namespace dodiff::detail
