// The ways to compute one matrix product, all on the calling thread.
#pragma once

#include "linalg/product/matrix_product.hpp"

namespace dodiff::detail {

/// Through xtensor-blas and OpenBLAS; integer types by a plain loop.
GemmFunction blasGemm(DataType type);

/// Float32 and Float64 on our own microkernel, with no fixed cost to speak of. The depth is at least 1.
GemmFunction blockedGemm(DataType type);

/// How many columns make one panel of a packed b, and the packing of all of them.
std::int64_t panelWidth(DataType type);
void packPanels(DataType type, const Gemm& gemm, const void* b, void* packed);

/// UInt8 times Int8 into Int32, which wraps. b must be packed, in panels as wide as those of Float32.
void multiplyCodes(const Gemm& gemm, const void* a, const void* b, void* c);
void packCodes(const Gemm& gemm, const void* b, void* packed);

/// How many bytes a packed column of so many codes takes.
std::int64_t packedCodeBytes(std::int64_t depth);

/// As blockedGemm, for a product whose result is one row or one column, as a whole: it reads the matrix once,
/// in the order that it is stored.
GemmFunction vectorGemm(DataType type, const Gemm& whole);

}  // namespace dodiff::detail
