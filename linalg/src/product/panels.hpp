// The rows of a matrix times a block of panels, on the calling thread. Blocked products and attention are
// made of this.
#pragma once

#include "product/microkernel.hpp"

namespace dodiff::detail {

template <class T>
struct Matrix {
  const T* at(std::int64_t row, std::int64_t column) const {
    return data + row * rowStride + column * columnStride;
  }
  Matrix from(std::int64_t row, std::int64_t column) const {
    return {at(row, column), rowStride, columnStride};
  }

  const T* data;
  std::int64_t rowStride, columnStride;
};

template <class T>
struct StridedOperands {
  struct Row {
    Batch<T> at(std::int64_t k, int /*j*/) const { return Batch<T>(first[k * stride]); }
    const T* first;
    std::int64_t stride;
  };

  Row row(std::int64_t i) const { return {a.at(i, 0), a.columnStride}; }
  T* result(std::int64_t i) const { return c + i * cPitch; }

  Matrix<T> a;
  T* c;
  std::int64_t cPitch;
};

/// A block of b: its first panel, with the width of them all, and the distance from one to the next.
template <class T>
struct Panels {
  Panel<T> all;
  std::int64_t step = Panel<T>::mostWidth;
};

/// For Float32 and Float64.
template <class T>
void multiplyRows(const StridedOperands<T>& operands, std::int64_t rows, const Panels<T>& panels);

}  // namespace dodiff::detail
