#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "autodiff/checks.hpp"
#include "linalg/array/strides.hpp"
#include "linalg/lapack/factorizations.hpp"

namespace dodiff::detail {

/// A factorisation, or what is computed from one, for each matrix of a batch. Its inputs and outputs are
/// those of the op that describes it. A first matrix with a NaN or an infinity gives all NaN, but in a
/// TriangularSolve, and in the places of an Lu, which are then in order.
struct MatrixStep {
  enum class Kind : std::uint8_t {
    Cholesky,  // throws unless the matrix is positive definite
    Qr,
    CompleteQr,
    Lu,  // L and U in one matrix, and the Int64 places of its rows in the input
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

  /// Whether a matrix has nothing to read and nothing to write.
  bool isIdle() const {
    return sizes.rows * sizes.columns == 0 &&
           std::ranges::all_of(outputBytes, [](std::size_t n) { return n == 0; });
  }

  std::int64_t widthOfQ() const {
    return kind == Kind::CompleteQr ? sizes.rows : std::min(sizes.rows, sizes.columns);
  }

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
