// Elementwise ops with NumPy's broadcasting. define_elementwise.hpp shows how one is written.
#pragma once

#include <initializer_list>
#include <string_view>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/op_registry.hpp"

#include "autodiff/kernel.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/elementwise/element_map.hpp"

namespace dodiff::detail {

/// All that is particular to one elementwise op.
struct ElementFunction {
  std::string_view name;
  std::size_t arity;
  std::size_t conditions;  // 1 if the first argument is a Bool that chooses between the other two
  TypeSet types;           // the others have one type, among these
  ElementCode (*code)(DataType type);

  /// A gradient for each argument, in the result's shape. Null if no result is floating or complex.
  SDVariables (*doDiff)(const SDVariable& gradient, const SDVariables& arguments, const SDVariable& result);

  /// Whether doDiff multiplies by a plain derivative, of which a complex gradient takes the conjugate.
  bool holomorphic = false;

  /// Null for an op whose derivatives are finite wherever its value is.
  Singularity (*singularity)(const SDVariables& arguments) = nullptr;

  bool adds = false;  // it is a + b
};

/// Adds a node, for a call of the public function `caller`.
SDVariable applyElementwise(std::string_view caller, const ElementFunction& function,
                            std::initializer_list<Operand> operands);

bool isElementwise(const DifferentialFunction& op);

void registerElementwise(OpRegistry& registry, const ElementFunction& function);

}  // namespace dodiff::detail
