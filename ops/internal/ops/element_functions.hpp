// The loops and slopes that broadcast/ shares with the NumPy-style ops.
#pragma once

#include "autodiff/elementwise.hpp"

namespace dodiff::detail {

namespace functions {
extern const ElementFunction &add, &subtract, &multiply, &divide;
extern const ElementFunction &minimum, &maximum;
extern const ElementFunction &equal, &notEqual, &less, &lessEqual, &greater, &greaterEqual;
}  // namespace functions

/// The rule of an op whose result is one of its two arguments. Where they are equal they share it.
SDVariables selectionRule(const SDVariable& gradient, const SDVariable& a, const SDVariable& b,
                          const SDVariable& result);

/// `value` where x is the maximum or minimum `result`, or is NaN; elsewhere 0.
SDVariable whereAttained(const Operand& value, const SDVariable& x, const SDVariable& result);

}  // namespace dodiff::detail
