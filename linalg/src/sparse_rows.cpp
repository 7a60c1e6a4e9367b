#include "linalg/sparse_rows.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "linalg/array_access.hpp"
#include "linalg/fail.hpp"
#include "linalg/simd.hpp"
#include "linalg/type_set.hpp"

namespace dodiff::detail {
namespace {

/// In entries.
constexpr std::int64_t prefetchDistance = 4;

/// One row of a sparse matrix, and the dense matrix that it multiplies.
template <class T>
struct RowProduct {
  /// Computes as many whole groups of `Registers` registers as fit, from `column` on, and returns the next
  /// column. The sums stay in registers for the whole row.
  template <int Registers>
  std::int64_t inRegisters(std::int64_t column, T* out) const {
    for (; column + Registers * lanes<T> <= width; column += Registers * lanes<T>) {
      std::array<Batch<T>, Registers> sums;
      sums.fill(Batch<T>(T{0}));
      for (std::int64_t i = 0; i < count; ++i) {
        const Batch<T> value(values[i]);
        const T* row = dense + columns[i] * width + column;
        if constexpr (Registers >= 4) {  // the processor cannot guess the next rows of the dense matrix
          const T* ahead = dense + columns[std::min(i + prefetchDistance, lastEntry)] * width + column;
          for (int j = 0; j < Registers * lanes<T>; j += bufferAlignment / sizeof(T))
            __builtin_prefetch(ahead + j);
        }
        for (int j = 0; j < Registers; ++j) sums[j] = xsimd::fma(value, load(row + j * lanes<T>), sums[j]);
      }
      for (int j = 0; j < Registers; ++j) sums[j].store_unaligned(out + column + j * lanes<T>);
    }
    return column;
  }

  void operator()(T* out) const {
    std::int64_t column = 0;
    if constexpr (!isComplex<T>) {
      column = inRegisters<8>(column, out);
      column = inRegisters<4>(column, out);
      column = inRegisters<2>(column, out);
      column = inRegisters<1>(column, out);
    }
    for (; column < width; ++column) {
      T sum{};
      for (std::int64_t i = 0; i < count; ++i) sum += values[i] * dense[columns[i] * width + column];
      out[column] = sum;
    }
  }

  const T* values;
  const std::int64_t* columns;
  std::int64_t count;
  std::int64_t lastEntry;  // how far `columns` may be read, into the rows that follow
  const T* dense;
  std::int64_t width;
};

template <class T>
void multiplyRows(const SparseRows& matrix, const void* values, const void* dense, std::int64_t width,
                  std::int64_t begin, std::int64_t end, void* out) {
  for (std::int64_t row = begin; row < end; ++row) {
    const std::int64_t first = matrix.starts[row];
    const RowProduct<T> product{static_cast<const T*>(values) + first, matrix.columns + first,
                                matrix.starts[row + 1] - first,        matrix.starts[end] - first - 1,
                                static_cast<const T*>(dense),          width};
    product(static_cast<T*>(out) + row * width);
  }
}

}  // namespace

void Coordinates::check() const {
  for (std::int64_t entry = 0; entry < count; ++entry) {
    const std::int64_t row = at(entry, 0);
    const std::int64_t column = at(entry, 1);
    if (row < 0 || row >= rows || column < 0 || column >= columns) {
      fail("entry {} has index [{}, {}], outside the sparse matrix's shape [{}, {}]", entry, row, column,
           rows, columns);
    }
  }
}

SparseRows::SparseRows(const Coordinates& matrix, bool transposed, std::int64_t* storage)
    : starts(storage + 2 * matrix.count), columns(storage), entries(storage + matrix.count) {
  matrix.check();
  const int rowAxis = transposed ? 1 : 0;
  const std::int64_t rowCount = transposed ? matrix.columns : matrix.rows;
  // A counting sort. Row r's cursor is starts[r + 1], which so ends up where row r + 1 starts.
  std::fill_n(starts, rowCount + 2, 0);
  for (std::int64_t entry = 0; entry < matrix.count; ++entry) ++starts[matrix.at(entry, rowAxis) + 2];
  std::partial_sum(starts, starts + rowCount + 2, starts);
  for (std::int64_t entry = 0; entry < matrix.count; ++entry) {
    const std::int64_t place = starts[matrix.at(entry, rowAxis) + 1]++;
    columns[place] = matrix.at(entry, 1 - rowAxis);
    entries[place] = entry;
  }
}

SparseRowsProduct sparseRowsProduct(DataType type) {
  return dispatch<types::differentiable>(type,
                                         []<class T>() -> SparseRowsProduct { return multiplyRows<T>; });
}

}  // namespace dodiff::detail
