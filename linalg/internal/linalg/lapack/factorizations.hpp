// LAPACK on single row-major matrices, which but for LuFactors are not empty, in the floating and complex
// types. Each class takes its memory from a workspace when it is made, and works on the calling thread.
// prepareBlas comes first.
#pragma once

#include <algorithm>
#include <cstdint>

#include "linalg/array/type_set.hpp"
#include "linalg/array/workspace.hpp"

namespace dodiff::detail {

/// LAPACK counts the elements of its workspaces in 32 bits.
inline constexpr std::int64_t mostFactorizedElements = std::int64_t{1} << 28U;

/// A matrix by columns, as LAPACK takes it.
template <class T>
struct ColumnMajor {
  ColumnMajor(Workspace& space, std::int64_t rowCount, std::int64_t columnCount)
      : data(space.take<T>(rowCount * columnCount)),
        rows(static_cast<int>(rowCount)),
        columns(static_cast<int>(columnCount)) {}

  T& at(std::int64_t row, std::int64_t column) const { return data[column * rows + row]; }

  /// Sets each element to `element(row, column)`.
  template <class Element>
  void fill(const Element& element) const {
    for (int column = 0; column < columns; ++column) {
      for (int row = 0; row < rows; ++row) at(row, column) = element(std::int64_t{row}, std::int64_t{column});
    }
  }

  void read(const T* from) const {
    fill([&](std::int64_t row, std::int64_t column) { return from[row * columns + column]; });
  }

  /// Writes the first so many rows and columns, by rows.
  void write(T* to, int height, int width) const {
    for (int row = 0; row < height; ++row) {
      for (int column = 0; column < width; ++column) *to++ = at(row, column);
    }
  }
  void write(T* to) const { write(to, rows, columns); }

  T* data;
  int rows, columns;
};

/// P A = L U, by partial pivoting.
template <class T>
class LuFactors {
 public:
  LuFactors(Workspace& space, std::int64_t size)
      : lu_(space, size, size), pivots_(space.take<int>(size)), vectors_(space.take<Wide>(2 * size)) {}

  void factor(const T* a);

  /// Whether a pivot is 0, or is no more than the rounding of the steps that gave it. Unlike a
  /// condition number, this does not depend on how the rows and columns are scaled.
  bool isSingular() const;

  /// Replaces pivots of 0 with ones that are lost in the rounding of the matrix.
  void avoidZeroPivots();

  /// The determinant is unit * fraction * 2^exponent, which cannot overflow on the way.
  struct Determinant {
    Determinant times(T otherUnit, double size) const;
    T value() const;

    T unit;
    double fraction;
    int exponent;
  };
  Determinant determinant() const;

  /// Replaces b with the solution of A x = b.
  void solve(const ColumnMajor<T>& b) const;

 private:
  using Wide = std::complex<long double>;

  long double roundingOfPivot(int k) const;

  ColumnMajor<T> lu_;
  int* pivots_;
  Wide* vectors_;
};

/// The same factors of a matrix of any shape, to be handed out.
template <class T>
class PivotedRows {
 public:
  PivotedRows(Workspace& space, std::int64_t rows, std::int64_t columns)
      : lu_(space, rows, columns), pivots_(space.take<int>(std::min(rows, columns))) {}

  /// Writes L below the diagonal of `lu` and U on the rest, and swaps the entries of `order` as it does rows.
  void factor(const T* a, T* lu, std::int64_t* order) const;

 private:
  ColumnMajor<T> lu_;
  int* pivots_;
};

struct Triangle {
  bool lower, adjoint, unitDiagonal;
};

/// Returns false on a zero on the diagonal.
template <class T>
bool solveTriangular(const ColumnMajor<T>& a, const Triangle& triangle, const ColumnMajor<T>& b);

template <class T>
class CholeskyFactor {
 public:
  CholeskyFactor(Workspace& space, std::int64_t size) : l_(space, size, size), x_(space.take<T>(size)) {}

  /// Of a's Hermitian part. Returns false unless that is positive definite by more than rounding.
  bool factor(const T* a, T* l) const;

 private:
  ColumnMajor<T> l_;
  T* x_;
};

/// The workspaces that the three below give to LAPACK.
template <class T>
struct LapackWork {
  LapackWork(Workspace& space, std::int64_t elementCount, std::int64_t realCount, std::int64_t indexCount)
      : elements(space.take<T>(elementCount)),
        reals(space.take<RealOf<T>>(isComplex<T> ? realCount : 0)),
        indices(space.take<int>(indexCount)),
        elementSize(static_cast<int>(elementCount)),
        realSize(static_cast<int>(realCount)),
        indexSize(static_cast<int>(indexCount)) {}

  T* elements;
  RealOf<T>* reals;
  int* indices;
  int elementSize, realSize, indexSize;
};

template <class T>
class QrFactors {
 public:
  /// Q has `width` columns: the lesser size, or as many as the rows.
  QrFactors(Workspace& space, std::int64_t rows, std::int64_t columns, std::int64_t width);
  void factor(const T* a, T* q, T* r) const;

 private:
  ColumnMajor<T> a_;  // with room for Q
  int columns_, width_;
  T* reflectors_;
  LapackWork<T> work_;
};

/// In these two, a null pointer spares the vectors, and false means that LAPACK did not converge.
template <class T>
class EigenFactors {
 public:
  EigenFactors(Workspace& space, std::int64_t size);

  /// Of a's Hermitian part.
  bool factor(const T* a, RealOf<T>* values, T* vectors) const;

 private:
  ColumnMajor<T> a_;
  RealOf<T>* values_;
  LapackWork<T> work_;
};

template <class T>
class SingularFactors {
 public:
  SingularFactors(Workspace& space, std::int64_t rows, std::int64_t columns);
  bool factor(const T* a, T* u, RealOf<T>* values, T* vh) const;

 private:
  ColumnMajor<T> a_, u_, vh_;
  RealOf<T>* values_;
  LapackWork<T> work_;
};

}  // namespace dodiff::detail
