#pragma once

#include <cstdint>
#include <vector>

#include "autodiff/checks.hpp"
#include "linalg/array/strides.hpp"
#include "linalg/lapack/factorizations.hpp"

namespace dodiff::detail {

/// A factorisation, or what is computed from one, for each matrix of a batch. Its inputs and outputs are
/// those of the op that describes it. A first matrix with a NaN or an infinity gives all NaN, but in a
/// TriangularSolve.
struct MatrixStep {
  enum class Kind : std::uint8_t {
    Cholesky,  // throws unless the matrix is positive definite
    Qr,
    Eigh,
    Svd,
    Solve,  // these two throw on a singular matrix
    TriangularSolve,
    Adjugate,
    Determinant,
    LogDeterminant,     // -inf for a singular matrix; throws if a real determinant is negative
    LogAbsDeterminant,  // the same, but it does not throw
  };

  /// Of the first input's matrices, and the columns of the last input's.
  struct Sizes {
    std::int64_t rows, columns, lastColumns;
  };

  Kind kind;
  DataType type;
  Sizes sizes;
  std::vector<Dimension> batch;          // with the strides of each input, which broadcast
  std::vector<std::size_t> outputBytes;  // of one matrix
  bool wantsVectors;                     // else Eigh and Svd need write only their values
  Triangle triangle;                     // of a TriangularSolve
  SDVariable argument;                   // for an error to name
};

}  // namespace dodiff::detail
