// An elementwise op is a struct:
//
//   struct Relu {
//     static constexpr std::string_view name = "relu";
//     static constexpr TypeSet types = types::floating;
//     template <class T>
//     static T kernel(T x) { return select(x <= 0, 0, x); }
//     static SDVariables doDiff(In g, In x, In y) { return {where(y <= 0, 0, g)}; }
//   };
//
// The kernel runs on plain numbers for the op's loop, and on Recorded ones for its formula. So it uses the
// operators, and the functions of linalg/formulas/number.hpp and libm.hpp. One whose type is `Lanes` runs on
// SIMD registers, with the functions of linalg/simd/.
//
// doDiff takes the gradient, each argument and the result. The struct may also set `conditions`,
// `holomorphic`, `adds`, its `cost`, its `singularity`, and `failingTypes`, in which its kernel may throw.
#pragma once

#include <bit>
#include <utility>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/build.hpp"
#include "autodiff/elementwise.hpp"
#include "linalg/elementwise/element_code.hpp"
#include "linalg/formulas/libm.hpp"

namespace dodiff::detail {

/// A base for the functions that extend to complex numbers, with the same rule.
struct Holomorphic {
  static constexpr TypeSet types = types::differentiable;
  static constexpr bool holomorphic = true;
};

template <class Op>
ElementCode codeOf(DataType type) {
  ElementCode code = dispatch<Op::types>(type, []<class T>() { return elementCode<Op, T>(); });
  if constexpr (requires { Op::failingTypes; }) code.canFail = Op::failingTypes.has(type);
  if constexpr (requires { Op::cost; }) code.cost = Op::cost;
  return code;
}

template <class Op>
inline constexpr ElementFunction elementFunction = [] {
  using AnyType = std::tuple_element_t<std::countr_zero(Op::types.bits), ElementTypes>;
  constexpr std::size_t arity = ElementLoops<kernelFor<Op, AnyType>>::arity;
  ElementFunction function{Op::name, arity, 0, Op::types, codeOf<Op>, nullptr};
  if constexpr (requires { Op::conditions; }) function.conditions = Op::conditions;
  if constexpr (requires { Op::holomorphic; }) function.holomorphic = Op::holomorphic;
  if constexpr (requires { Op::adds; }) function.adds = Op::adds;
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
