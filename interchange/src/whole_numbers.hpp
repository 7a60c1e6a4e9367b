// Functions of integers that would lose digits on the way through Float64.
#pragma once

#include "import/mapping.hpp"

namespace dodiff::detail::interchange {

/// x to an integer power, wrapping as a product does. A negative power is truncated toward 0.
SDVariable wholePower(N n, In x, In exponent);

/// A mean of integers is truncated toward 0, and is 0 for no terms. It does not overflow where the sum would.
SDVariable meanOfAny(const Argument& x, const Axes& axes, const ReduceAttrs& attrs);

/// How many elements a Range has. TensorFlow divides in the type of its inputs, and ONNX in Float64.
Size rangeLength(N n, bool inOwnType);

}  // namespace dodiff::detail::interchange
