#pragma once

#include <filesystem>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

/// A matrix by its entries, as sparseTensorDenseMatMul takes it.
struct SparseMatrix {
  NDArray indices;  // [entries, 2]: a row and a column, counted from 0
  NDArray values;   // [entries]
  Shape shape;
};

/// Reads a Matrix Market file, plain or gzipped, with Int64 indices. Values are Float64, Complex128 or Int64,
/// and ones for a pattern. The other half of a symmetric matrix is filled in.
SparseMatrix loadMatrixMarket(const std::filesystem::path& path);

/// Writes the coordinate form, with every digit that a value needs.
void saveMatrixMarket(const SparseMatrix& matrix, const std::filesystem::path& path);

}  // namespace dodiff
