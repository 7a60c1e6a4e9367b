// Batched dense matrix products.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/threads/tasks.hpp"
#include "linalg/tiles/strips.hpp"
#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

/// One product of row-major matrices, c = op(a) op(b), where op is the adjoint or nothing.
struct Gemm {
  std::int64_t rows, columns, depth;    // of c, and the length of each sum
  std::int64_t aPitch, bPitch, cPitch;  // the distance between rows as they are stored
  bool adjointA, adjointB;
  bool packedB = false;  // by a Packer; its pitch is then a whole column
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

/// Whether a Packer has laid out a product's second factor.
enum class Packing : std::uint8_t {
  None,
  InCache,   // for a loop, each of whose steps reads it
  InMemory,  // for all of a plan's runs
};

/// The products of the last two axes of two arrays, whose other axes broadcast. Any type but Bool.
struct ProductSpec {
  DataType type;
  Factor a, b;
  Shape c;
  Packing packing = Packing::None;
  bool ofCodes = false;  // the type is Int32, but a is UInt8, and b is one matrix of Int8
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

/// Packs b. Threaded, and free of allocation.
class Packer {
 public:
  explicit Packer(const ProductSpec& spec);
  void operator()(const void* b, void* packed) const;

 private:
  DataType type_;
  bool ofCodes_;
  Gemm whole_;
  std::int64_t offset_, panelSize_;
  Tasks tasks_;  // of panels
};

/// The plain way: one call of xtensor-blas for each matrix.
void multiplyMatrices(const ProductSpec& spec, void* c, const void* a, const void* b);

/// Where a and b are.
struct Factors {
  const void *a, *b;
};

/// The prepared way: cut into blocks for the threads, and free of allocation.
class MatrixProduct {
 public:
  /// `laterCost` is that of what each thread will go on to do with each element of its strips.
  explicit MatrixProduct(const ProductSpec& spec, std::int64_t laterCost = 0);

  std::size_t scratchBytes() const;
  void operator()(void* c, const void* a, const void* b, void* scratch) const;

  /// The same in two stages: b is made ready in the scratch memory, and then each strip is multiplied.
  Strips strips() const;
  Factors prepare(Factors given, void* scratch) const;
  void multiplyStrip(std::int64_t strip, void* c, const Factors& prepared) const;

 private:
  void cutIntoBlocks(const ProductSpec& spec, std::int64_t laterCost);
  std::int64_t blockCost() const;
  void multiplyBlock(const Odometer& block, void* c, const void* a, const void* b) const;

  DataType type_;
  std::int64_t factorSize_, elementSize_;  // of their elements, and of c's
  std::int64_t aOffset_, bOffset_;         // in bytes
  Gemm whole_;
  Gemm block_;
  std::vector<Dimension> blocks_;  // the batch, then rows, columns and parts of sums; strides of a, b and c
  GemmFunction multiply_ = nullptr;
  bool isOneBlock_ = false;
  std::optional<Packer> packer_;  // for codes that do not come packed
  std::size_t packedBytes_ = 0;
  Tasks tasks_;
};

}  // namespace dodiff::detail
