// Which steps are quicker as scalar code than as a call of their kernel.
#pragma once

#include "native/recipes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

/// Whether scalar code may hold an array of this type, element by element.
bool isSmall(const TensorType& type);

/// In a loop's body a call costs more, since it also ends the stay of the state in registers.
bool isWorthUnrolling(const Program& program, const Instruction& instruction, Recipes& recipes,
                      bool isInBody);

}  // namespace dodiff::detail
