#include <algorithm>
#include <array>

#include "linalg/reduce/sum_run.hpp"
#include "linalg/tiles/tile_spec.hpp"
#include "simd/lane_sums.hpp"

namespace dodiff::detail {
namespace {

/// A register's worth of rows are added across together, which costs little more than one alone.
template <class T, bool Mean>
void sumRows(std::int64_t rows, std::int64_t width, void* out, const void* in) {
  const T* terms = static_cast<const T*>(in);
  T* sums = static_cast<T*>(out);
  const std::int64_t whole = width / lanes<T> * lanes<T>;
  std::int64_t row = 0;
  for (; width <= termsPerAccumulator * lanes<T> && row + lanes<T> <= rows; row += lanes<T>) {
    std::array<Batch<T>, lanes<T>> partial;
    const T* first = terms + row * width;
    for (std::int64_t i = 0; i < lanes<T>; ++i)
      partial[i] = T{0} + loadPartial(first + i * width + whole, width - whole);
    for (std::int64_t column = 0; column < whole; column += lanes<T>) {
      for (std::int64_t i = 0; i < lanes<T>; ++i) partial[i] += load(first + i * width + column);
    }
    const Batch<T> totals = sumEach<T>(partial);
    (Mean ? totals / static_cast<T>(width) : totals).store_unaligned(sums + row);
  }
  for (; row < rows; ++row)
    sums[row] = fromTotal<T>(sumRun(terms + row * width, width), Mean ? static_cast<double>(width) : 1);
}

}  // namespace

RowLoop rowSums(DataType type, bool mean) {
  return dispatch<types::floating>(type,
                                   [&]<class T>() { return mean ? &sumRows<T, true> : &sumRows<T, false>; });
}

}  // namespace dodiff::detail
