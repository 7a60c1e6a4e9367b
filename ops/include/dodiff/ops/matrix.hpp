#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// The matrix product by NumPy's rules: a vector is a row on the left and a column on the right, and axes
/// before the last two are a batch, which broadcasts.
SDVariable matmul(const Argument& a, const SDVariable& b);

}  // namespace dodiff
