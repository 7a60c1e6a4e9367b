#pragma once

#include "autodiff/checks.hpp"

namespace dodiff::detail {

/// The entries of p times q's adjoint at the [nnz, 2] indices, and no others: the gradient of a sparse
/// matrix's values. p and q are matrices with as many rows as `shape` has rows and columns.
SDVariable sampledProduct(const SDVariable& indices, const Shape& shape, const SDVariable& p,
                          const SDVariable& q);

/// Throws unless these are the indices and the shape of a sparse matrix.
void checkSparseMatrix(const Input& indices, const Shape& shape);

}  // namespace dodiff::detail
