#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// The matrix product by NumPy's rules: a vector is a row on the left and a column on the right, and axes
/// before the last two are a batch, which broadcasts.
SDVariable matmul(const Argument& a, const SDVariable& b);

// The rest work on the last two axes; any before them are a batch.

/// The elements on and above, or on and below, the diagonal that is `offset` above the main one; zeros
/// elsewhere.
SDVariable triu(const Argument& x, std::int64_t offset = 0);
SDVariable tril(const Argument& x, std::int64_t offset = 0);

/// The matrix that has x's last axis as its diagonal.
SDVariable diag(const Argument& x);

/// The main diagonal, and its sum.
SDVariable diagonal(const Argument& x);
SDVariable trace(const Argument& x);

}  // namespace dodiff
