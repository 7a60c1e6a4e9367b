#pragma once

#include <cstdint>
#include <source_location>
#include <string_view>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// The matrix product by NumPy's rules: a vector is a row on the left and a column on the right, and axes
/// before the last two are a batch, which broadcasts.
SDVariable matmul(const Companion& a, const Companion& b);

/// NumPy's einsum, such as "bij,bjk->bik", with ellipses, repeated letters and implicit results. Of three or
/// more operands, the cheapest pair is multiplied first.
SDVariable einsum(std::string_view equation, const SDVariables& operands,
                  std::source_location location = std::source_location::current());

/// The cross product along the last axis, whose size must be 3. The other axes broadcast.
SDVariable cross(const Companion& a, const Companion& b);

// The rest work on the last two axes; any before them are a batch.

/// Swaps those two axes.
SDVariable matrixTranspose(const Argument& x);

/// The elements on and above, or on and below, the diagonal that is `offset` above the main one; zeros
/// elsewhere.
SDVariable triu(const Argument& x, std::int64_t offset = 0);
SDVariable tril(const Argument& x, std::int64_t offset = 0);

/// The matrix that has x's last axis as its diagonal.
SDVariable diag(const Argument& x);

/// The main diagonal, and its sum.
SDVariable diagonal(const Argument& x);
SDVariable trace(const Argument& x);

// These take floating and complex matrices. One that has a NaN or an infinity gives NaN.

/// The x of a x = b, where b is a vector if it has rank 1. Batches broadcast. A singular a is an error.
SDVariable solve(const Companion& a, const Companion& b);
SDVariable inverse(const Argument& a);

/// The x that makes |a x - b| least; and for an a with fewer rows than columns, the shortest x that makes it
/// 0. b is as in solve. It is an error unless a has full rank.
SDVariable lstsq(const Companion& a, const Companion& b);

/// The exponential of a square matrix. It is computed in double precision, with an error of about 1e-16 times
/// the norm, and is NaN for a norm above about 1e13.
SDVariable matrixExp(const Argument& a);

/// How triangularSolve reads its matrix.
struct TriangularSolveAttrs {
  bool lower = true;          // the triangle of a that is read
  bool adjoint = false;       // solve with its conjugate transpose
  bool unitDiagonal = false;  // take the diagonal to be ones
};

/// solve, for a triangular a.
SDVariable triangularSolve(const Companion& a, const Companion& b, const TriangularSolveAttrs& attrs = {});

/// A singular matrix has a determinant and its gradient. Higher derivatives need a rank of at least n - 1.
SDVariable det(const Argument& a);

/// log det(a) and log |det(a)|, without overflow. A singular a gives -inf. For logdet, a real one whose
/// determinant is negative is an error.
SDVariable logdet(const Argument& a);
SDVariable logAbsDet(const Argument& a);

/// The lower triangular L for which L L^H is (a + a^H) / 2. It is an error unless that is positive definite.
SDVariable cholesky(const Argument& a);

/// For an m by n matrix, with k the lesser size: q is m by k, and r is k by n. The gradient needs the first
/// k columns to be independent.
struct Qr {
  SDVariable q, r;
};

/// Which factors qr gives.
struct QrAttrs {
  bool complete = false;  // q is m by m, and r is m by n
};
Qr qr(const Argument& a, const QrAttrs& attrs = {});

/// By partial pivoting: l u is a with its rows in the order of the Int64 `rows`, [..., m]. l is m by k, with
/// ones on its diagonal, and u is k by n. A singular a has factors, but their gradient is an error.
struct Lu {
  SDVariable l, u, rows;
};
Lu lu(const Argument& a);

/// Of (a + a^H) / 2: real values that ascend, and a vector in each column. A gradient through the vectors of
/// a repeated value is not finite, and one that depends on a complex vector's phase is an error.
struct Eigh {
  SDVariable values, vectors;
};
Eigh eigh(const Argument& a);

/// a = u diag(s) vh, with k real values that descend, as in Qr. Its vectors have gradients as Eigh's do.
struct Svd {
  SDVariable u, s, vh;
};
Svd svd(const Argument& a);

}  // namespace dodiff
