// The two ways to compute one matrix product, both on the calling thread.
#pragma once

#include "linalg/matrix_product.hpp"

namespace dodiff::detail {

/// OpenBLAS's threaded routines allocate, and their bits depend on its thread count.
void keepBlasOnOneThread();

/// Through xtensor-blas and OpenBLAS; integer types by a plain loop.
GemmFunction blasGemm(DataType type);

/// Float32 and Float64 in register tiles, with none of OpenBLAS's fixed cost; other types as blasGemm.
GemmFunction smallGemm(DataType type);

}  // namespace dodiff::detail
