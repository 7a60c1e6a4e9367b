// What the checks and the gradient rules of matrix ops are made of. All work on the last two axes.
#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

#include "autodiff/checks.hpp"
#include "ops/vectors.hpp"

namespace dodiff::detail {

/// What the two batches broadcast to. Throws if they do not.
Shape jointBatchOf(const Input& a, const Input& b);

/// The same for a system, whose b must have a's type and rows. Those lie along `rowAxis`.
Shape checkSystem(const Input& a, const Input& b, int rowAxis);

/// The product of two batches of matrices, either of which may be taken as its adjoint.
SDVariable product(const SDVariable& a, bool adjointA, const SDVariable& b, bool adjointB);

/// The conjugate transpose.
SDVariable adjoint(const SDVariable& x);

/// Each element's column less its row, as Int64.
SDVariable diagonalNumbers(const SDVariable& matrices);

/// The lower triangle, with half of the diagonal.
SDVariable lowerHalf(const SDVariable& x);

/// A value for each matrix, given two axes of size 1 to broadcast along.
SDVariable asMatrices(const SDVariable& values);

}  // namespace dodiff::detail
