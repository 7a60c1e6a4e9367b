// The running averages that updaters keep.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff::detail {

/// `average` moved by `share` of the way to `value`. A subnormal result is 0: the average of zeros would
/// else stick at the least subnormal numbers, on which processors are slow.
SDVariable movingAverage(const SDVariable& average, const SDVariable& value, double share);

// The square of a finite gradient may overflow. So `squares` of 2^126 or more in Float32, or 2^1022 in
// Float64, are held as negative numbers, scaled down by 2^130 or 2^1026. Smaller ones are held as they are.

/// movingAverage(squares, square(x), share), and squares + square(x).
SDVariable averageSquares(const SDVariable& squares, const SDVariable& x, double share);
SDVariable addSquare(const SDVariable& squares, const SDVariable& x);

/// x / (sqrt(squares) + epsilon).
SDVariable overRoot(const SDVariable& x, const SDVariable& squares, const Operand& epsilon);

/// sqrt(squares + epsilon).
SDVariable rootOfSquares(const SDVariable& squares, double epsilon);

/// maximum(a, b).
SDVariable largerSquares(const SDVariable& a, const SDVariable& b);

/// What the root of squares in that form has been divided by.
constexpr double scaleOfRoots(DataType type) { return type == DataType::Float32 ? 0x1p65 : 0x1p513; }

}  // namespace dodiff::detail
