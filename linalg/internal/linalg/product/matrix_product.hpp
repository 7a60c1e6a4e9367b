// Batched dense matrix products.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/threads/tasks.hpp"
#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

/// One product of row-major matrices, c = op(a) op(b), where op is the adjoint or nothing.
struct Gemm {
  std::int64_t rows, columns, depth;    // of c, and the length of each sum
  std::int64_t aPitch, bPitch, cPitch;  // the distance between rows as they are stored
  bool adjointA, adjointB;
  bool packedB = false;  // by packFactor; its pitch is then the whole depth
};

using GemmFunction = void (*)(const Gemm& gemm, const void* a, const void* b, void* c);

/// A batch of matrices, as they are stored: each row is contiguous.
struct Factor {
  Factor(const Shape& stored, bool isAdjoint)
      : shape(stored), adjoint(isAdjoint), window{0, contiguousStrides(stored)} {}

  /// The same factor, read straight from what a walk would have copied it from, if a product can do that.
  std::optional<Factor> through(const Walk& walk, DataType type) const;

  Shape shape;
  bool adjoint;
  Window window;
};

/// The products of the last two axes of two arrays, whose other axes broadcast. Any type but Bool.
struct ProductSpec {
  DataType type;
  Factor a, b;
  Shape c;
  bool packedB = false;
};

/// The length of each sum.
inline std::int64_t depthOf(const ProductSpec& spec) { return spec.a.shape[spec.a.adjoint ? -2 : -1]; }

/// Each element of a small product adds its terms to 0 from first to last, so that scalar code can do the
/// same.
bool isSmall(const ProductSpec& spec);

/// Whether such a step is one fused multiply-add in this build, for floating types.
bool productsFuse();

/// A MatrixProduct is quicker if given b already packed: in so many elements, or 0 if it cannot be.
std::int64_t packedSize(const ProductSpec& spec);
void packFactor(const ProductSpec& spec, const void* b, void* packed);

/// The plain way: one call of xtensor-blas for each matrix.
void multiplyMatrices(const ProductSpec& spec, void* c, const void* a, const void* b);

/// The prepared way: cut into blocks for the threads, and free of allocation.
class MatrixProduct {
 public:
  /// `laterCost` is that of what each thread will go on to do with each element of its strips.
  explicit MatrixProduct(const ProductSpec& spec, std::int64_t laterCost = 0);

  std::size_t scratchBytes() const;
  void operator()(void* c, const void* a, const void* b, void* scratch) const;

  /// If c is made in strips of whole rows, all alike but for the last, how many rows one has; else 0.
  std::int64_t stripRows() const;
  void multiplyStrip(std::int64_t strip, void* c, const void* a, const void* b) const;

  /// Of one block, as grainFor counts it.
  std::int64_t blockCost() const;

 private:
  void cutIntoBlocks(bool isOurs, std::int64_t laterCost);
  void multiplyBlock(const Odometer& block, void* c, const void* a, const void* b) const;

  DataType type_;
  std::int64_t elementSize_;
  std::int64_t aOffset_, bOffset_;  // in bytes
  Gemm whole_;
  Gemm block_;
  std::vector<Dimension> blocks_;  // the batch, then rows, columns and parts of sums; strides of a, b and c
  GemmFunction multiply_ = nullptr;
  bool isOneBlock_ = false;
  Tasks tasks_;
};

}  // namespace dodiff::detail
