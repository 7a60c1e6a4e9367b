// Sparse matrices: from a list of coordinates to compressed rows, and their product with a dense matrix.
#pragma once

#include <cstddef>
#include <cstdint>

#include "dodiff/linalg/data_type.hpp"

namespace dodiff::detail {

/// The [count, 2] indices, Int32 or Int64, of the entries of a [rows, columns] matrix.
struct Coordinates {
  std::int64_t at(std::int64_t entry, int axis) const {
    return type == DataType::Int32 ? static_cast<const std::int32_t*>(indices)[2 * entry + axis]
                                   : static_cast<const std::int64_t*>(indices)[2 * entry + axis];
  }

  /// The same matrix with its indices elsewhere.
  Coordinates over(const void* otherIndices) const { return {otherIndices, type, count, rows, columns}; }

  /// Throws, naming the first entry that lies outside the matrix.
  void check() const;

  const void* indices;
  DataType type;
  std::int64_t count, rows, columns;
};

/// The entries of a matrix, or of its transpose, by row; within a row, in the order given.
/// A view of storage that the caller owns.
struct SparseRows {
  /// How many integers the storage holds.
  static std::int64_t storageSize(const Coordinates& matrix, bool transposed) {
    return (transposed ? matrix.columns : matrix.rows) + 2 + 2 * matrix.count;
  }

  /// Checks the coordinates, and sorts them in linear time without allocating.
  SparseRows(const Coordinates& matrix, bool transposed, std::int64_t* storage);

  std::int64_t* starts;  // row r is at [starts[r], starts[r + 1]) in the two arrays below
  std::int64_t* columns;
  std::int64_t* entries;  // where each came in the list
};

/// Rows [begin, end) of a sparse matrix times a dense one that is `width` wide. `values` are in the order
/// of `matrix.columns`. For the floating and complex types.
using SparseRowsProduct = void (*)(const SparseRows& matrix, const void* values, const void* dense,
                                   std::int64_t width, std::int64_t begin, std::int64_t end, void* out);
SparseRowsProduct sparseRowsProduct(DataType type);

}  // namespace dodiff::detail
