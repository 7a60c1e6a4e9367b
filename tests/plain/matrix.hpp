// Matrices for the plain references, and the batches that they come in.
#pragma once

#include "plain/tensor.hpp"

namespace dodiff::test::plain {

/// Row-major, and zeros at first.
struct Matrix {
  Matrix(std::int64_t rowCount, std::int64_t columnCount)
      : rows(rowCount), columns(columnCount), values(rowCount * columnCount) {}

  Number& operator()(std::int64_t row, std::int64_t column) { return values[row * columns + column]; }
  const Number& operator()(std::int64_t row, std::int64_t column) const {
    return values[row * columns + column];
  }

  std::int64_t rows, columns;
  std::vector<Number> values;
};

/// Each element is `entry(row, column)`.
template <class Entry>
Matrix tabulated(std::int64_t rows, std::int64_t columns, const Entry& entry) {
  Matrix matrix(rows, columns);
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) matrix(i, j) = entry(i, j);
  }
  return matrix;
}

inline Matrix identity(std::int64_t size) {
  return tabulated(size, size, [](auto i, auto j) { return i == j ? 1 : 0; });
}

inline Matrix adjoint(const Matrix& a) {
  return tabulated(a.columns, a.rows, [&](auto i, auto j) { return std::conj(a(j, i)); });
}

inline Matrix absolute(const Matrix& a) {
  return tabulated(a.rows, a.columns, [&](auto i, auto j) { return magnitude(a(i, j)); });
}

inline Matrix operator*(const Matrix& a, const Matrix& b) {
  return tabulated(a.rows, b.columns, [&](auto i, auto j) {
    Number sum = 0;
    for (std::int64_t k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
    return sum;
  });
}

/// All the sizes but the last two.
inline List batchOf(const Tensor& x) { return {x.sizes.begin(), x.sizes.end() - 2}; }

/// The matrix at an index of a batch, to which x's own batch broadcasts.
inline Matrix matrixAt(const Tensor& x, const List& index) {
  const List batch = batchOf(x);
  List own(index.end() - std::ssize(batch), index.end());
  for (std::size_t axis = 0; axis < batch.size(); ++axis) own[axis] %= batch[axis];
  const std::int64_t rows = x.sizes[x.rank() - 2];
  const std::int64_t columns = x.sizes.back();
  const std::int64_t first = offsetOf(own, batch) * rows * columns;
  return tabulated(rows, columns, [&](auto i, auto j) { return x[first + i * columns + j].value; });
}

}  // namespace dodiff::test::plain
