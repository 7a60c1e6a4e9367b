#include "linalg/product/sparse_rows.hpp"

#include <algorithm>
#include <numeric>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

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

}  // namespace dodiff::detail
