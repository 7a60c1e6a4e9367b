// The two kernels of SparseTensorDenseMatMul.
#pragma once

#include "dodiff/ops/sparse.hpp"

#include "autodiff/built_in_op.hpp"

namespace dodiff::detail {

/// Adds entry after entry with xtensor, in the order given.
void multiplyByEntries(const SparseTensorDenseMatMul& op, InputArrays inputs, NDArray& out);

/// Multiplies by compressed rows, which threads can share.
Kernel compressedRowsKernel(const SparseTensorDenseMatMul& op, const KernelRequest& request);

}  // namespace dodiff::detail
