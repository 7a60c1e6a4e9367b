// Batched dense matrix products.
#pragma once

#include <cstdint>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/strides.hpp"
#include "linalg/tasks.hpp"

namespace dodiff::detail {

/// One product of row-major matrices, c = op(a) op(b), where op is the adjoint or nothing.
struct Gemm {
  std::int64_t rows, columns, depth;    // of c, and the length of each sum
  std::int64_t aPitch, bPitch, cPitch;  // the distance between rows as they are stored
  bool adjointA, adjointB;
};

using GemmFunction = void (*)(const Gemm& gemm, const void* a, const void* b, void* c);

/// The products of the last two axes of two arrays, whose other axes broadcast. Any type but Bool.
class MatrixProduct {
 public:
  enum class Method {
    Plain,     // one call of xtensor-blas for each matrix
    Prepared,  // cut into blocks for the threads, and free of allocation
  };

  MatrixProduct(DataType type, const Shape& a, const Shape& b, const Shape& c, bool adjointA, bool adjointB,
                Method method);

  void operator()(void* c, const void* a, const void* b) const;

 private:
  void cutIntoBlocks();

  GemmFunction small_;
  GemmFunction large_;
  std::int64_t elementSize_;
  Gemm whole_;
  std::int64_t blockRows_ = 0;
  std::int64_t blockColumns_ = 0;
  std::vector<Dimension> blocks_;  // the batch, then the blocks of one matrix; strides of a, b and c
  Tasks tasks_;
};

}  // namespace dodiff::detail
