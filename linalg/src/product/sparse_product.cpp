#include <algorithm>
#include <array>
#include <utility>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/product/sparse_rows.hpp"
#include "linalg/reduce/summation.hpp"
#include "linalg/simd/simd.hpp"

namespace dodiff::detail {
namespace {

constexpr int mostRegisters = 8;

/// In entries.
constexpr std::int64_t prefetchDistance = 4;

/// A strip of the dense matrix, `count` of its `width` columns, and the same strip of the product.
template <class T>
struct Strip {
  const T* values;
  const T* dense;
  T* out;
  std::int64_t width, count;
};

/// The sums stay in registers for a whole row. The last register is `Partial` or full. Returns how many
/// entries the longest row has.
template <class T, int Registers, bool Partial>
std::int64_t multiplyStrip(const SparseRows& matrix, const Strip<T> strip, std::int64_t begin,
                           std::int64_t end) {
  const std::int64_t* starts = matrix.starts;
  const std::int64_t* columns = matrix.columns;
  const std::int64_t lastEntry = starts[end] - 1;
  const std::int64_t rest = strip.count - (Registers - 1) * lanes<T>;
  std::int64_t longest = 0;
  for (std::int64_t row = begin, entry = starts[begin]; row < end; ++row) {
    longest = std::max(longest, starts[row + 1] - entry);
    std::array<Batch<T>, Registers> sums;
    sums.fill(Batch<T>(T{0}));
    for (const std::int64_t next = starts[row + 1]; entry < next; ++entry) {
      const Batch<T> value(strip.values[entry]);
      const T* from = strip.dense + columns[entry] * strip.width;
      if constexpr (Registers >= 4) {  // the processor cannot guess the next rows of the dense matrix
        const T* ahead = strip.dense + columns[std::min(entry + prefetchDistance, lastEntry)] * strip.width;
        for (int j = 0; j < Registers * lanes<T>; j += bufferAlignment / sizeof(T))
          __builtin_prefetch(ahead + j);
      }
      for (int j = 0; j < Registers; ++j) {
        const T* part = from + j * lanes<T>;
        sums[j] =
            multiplyAdd(value, Partial && j + 1 == Registers ? loadPartial(part, rest) : load(part), sums[j]);
      }
    }
#pragma GCC unroll 8
    for (int j = 0; j < Registers; ++j)
      storeUpTo(sums[j], strip.out + row * strip.width + j * lanes<T>,
                Partial && j + 1 == Registers ? rest : lanes<T>);
  }
  return longest;
}

/// In Float32, a row with more entries than this is summed again, in double precision.
constexpr std::int64_t mostEntries = 128;

void multiplyLongRow(const SparseRows& matrix, const float* values, const float* dense, std::int64_t width,
                     std::int64_t row, float* out) {
  constexpr std::int64_t mostColumns = 128;
  for (std::int64_t first = 0; first < width; first += mostColumns) {
    const std::int64_t count = std::min(mostColumns, width - first);
    std::array<double, mostColumns> totals{};
    for (std::int64_t entry = matrix.starts[row]; entry < matrix.starts[row + 1]; ++entry) {
      const double value = values[entry];
      const float* from = dense + matrix.columns[entry] * width + first;
      for (std::int64_t j = 0; j < count; ++j) totals[j] += value * from[j];
    }
    for (std::int64_t j = 0; j < count; ++j) out[row * width + first + j] = static_cast<float>(totals[j]);
  }
}

template <class T>
void multiplyRows(const SparseRows& matrix, const void* values, const void* dense, std::int64_t width,
                  std::int64_t begin, std::int64_t end, void* out) {
  Strip<T> strip{static_cast<const T*>(values), static_cast<const T*>(dense), static_cast<T*>(out), width, 1};
  [[maybe_unused]] std::int64_t longest = 0;
  for (std::int64_t left = width; left > 0;
       left -= strip.count, strip.dense += strip.count, strip.out += strip.count) {
    if constexpr (isComplex<T>) {
      for (std::int64_t row = begin; row < end; ++row) {
        Total<T> sum{};
        for (std::int64_t entry = matrix.starts[row]; entry < matrix.starts[row + 1]; ++entry)
          sum += strip.values[entry] * strip.dense[matrix.columns[entry] * width];
        strip.out[row * width] = static_cast<T>(sum);
      }
    } else {
      constexpr auto loops = []<int... I>(std::integer_sequence<int, I...>) {
        return std::array{multiplyStrip < T, I / 2 + 1, I % 2 == 1 > ...};
      }(std::make_integer_sequence<int, 2 * mostRegisters>());
      strip.count = std::min(left, mostRegisters * lanes<T>);
      longest = loops[(strip.count - 1) / lanes<T> * 2 + (strip.count % lanes<T> == 0 ? 0 : 1)](matrix, strip,
                                                                                                begin, end);
    }
  }
  if constexpr (std::same_as<T, float>) {
    for (std::int64_t row = begin; longest > mostEntries && row < end; ++row) {
      if (matrix.starts[row + 1] - matrix.starts[row] > mostEntries)
        multiplyLongRow(matrix, static_cast<const T*>(values), static_cast<const T*>(dense), width, row,
                        static_cast<T*>(out));
    }
  }
}

}  // namespace

SparseRowsProduct sparseRowsProduct(DataType type) {
  return dispatch<types::differentiable>(type,
                                         []<class T>() -> SparseRowsProduct { return multiplyRows<T>; });
}

}  // namespace dodiff::detail
