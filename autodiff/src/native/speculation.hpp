// The chain rule's product is 0 wherever a factor is, even if the other is infinite or NaN. That takes five
// instructions where a plain product takes one, and makes up most of a gradient's code. But the two differ
// only in the sign of a zero, or where the plain one is NaN. So a loop first tries the plain one:
//
//   p = (a == 0 || b == 0) ? 0 : a * b         p = a * b
//   q = (p == 0 || c == 0) ? 0 : p * c         q = p * c + 0, in one instruction, which turns -0 into 0
//   store q                                    restart if q is NaN, as it is if p was
//                                              store q
#pragma once

#include <optional>

#include "native/scalar_code.hpp"

namespace dodiff::detail {

/// Code that stores the same bits, or else takes a Restart before it stores any that differ. Nothing if that
/// would save little.
std::optional<ScalarCode> speculated(const ScalarCode& code);

}  // namespace dodiff::detail
