#include "linalg/matrix_product.hpp"

#include <algorithm>
#include <cstddef>

#include "gemm.hpp"

namespace dodiff::detail {
namespace {

/// Up to this many multiplications, OpenBLAS is slow or, with AVX-512, takes kernels that allocate.
constexpr double smallProduct = 1e6;

/// A block has at least this many multiplications: some microseconds.
constexpr double smallestBlock = 1 << 18;

/// Each block packs its own copy of its operands, so past the first cut a block keeps sides this long.
constexpr std::int64_t shortestSide = 256;

double multiplications(std::int64_t rows, std::int64_t columns, std::int64_t depth) {
  return static_cast<double>(rows) * static_cast<double>(columns) * static_cast<double>(depth);
}

Shape batchOf(const Shape& shape) { return subShape(shape, 0, shape.rank() - 2); }

Strides batchStrides(const Shape& shape, const Shape& batch) {
  Strides strides = stridesOver(batchOf(shape), batch);
  for (std::int64_t& stride : strides) stride *= shape[-2] * shape[-1];
  return strides;
}

}  // namespace

MatrixProduct::MatrixProduct(DataType type, const Shape& a, const Shape& b, const Shape& c, bool adjointA,
                             bool adjointB, Method method)
    : small_(blasGemm(type)),
      large_(small_),
      elementSize_(static_cast<std::int64_t>(sizeOf(type))),
      whole_{c[-2], c[-1], a[adjointA ? -2 : -1], a[-1], b[-1], c[-1], adjointA, adjointB} {
  if (c.elementCount() == 0) return;
  const Shape batch = batchOf(c);
  if (batchOf(b).elementCount() == 1 && !adjointA) {
    whole_.rows *= batch.elementCount();  // one b for all: the matrices of a are the rows of a taller one
  } else {
    const Runs runs(batch,
                    std::array{batchStrides(a, batch), batchStrides(b, batch), batchStrides(c, batch)});
    blocks_ = runs.outer;
    blocks_.push_back(runs.run);
  }

  blockRows_ = whole_.rows;
  blockColumns_ = whole_.columns;
  if (method == Method::Prepared && whole_.depth != 0) {
    small_ = smallGemm(type);
    cutIntoBlocks();
  }
  blocks_.push_back(inBlocksOf({whole_.rows, {adjointA ? 1 : whole_.aPitch, 0, whole_.cPitch}}, blockRows_));
  blocks_.push_back(inBlocksOf({whole_.columns, {0, adjointB ? whole_.bPitch : 1, 1}}, blockColumns_));

  const std::int64_t count = positionCount(blocks_);
  const double blockCost = std::max(1.0, multiplications(blockRows_, blockColumns_, whole_.depth));
  tasks_ = method == Method::Plain ? Tasks::serial(count)
                                   : Tasks(count, static_cast<std::int64_t>(smallestBlock / blockCost));
}

void MatrixProduct::cutIntoBlocks() {
  constexpr std::int64_t registerMultiple = 16;
  constexpr std::int64_t enoughBlocks = 64;
  for (std::int64_t count = positionCount(blocks_); count < enoughBlocks; count *= 2) {
    std::int64_t& side = blockRows_ >= blockColumns_ ? blockRows_ : blockColumns_;
    const std::int64_t half = ceilDivide(side, 2 * registerMultiple) * registerMultiple;
    if (half >= side || (count > 1 && half < shortestSide)) return;
    if (multiplications(blockRows_, blockColumns_, whole_.depth) < 2 * smallestBlock) return;
    side = half;
  }
}

void MatrixProduct::operator()(void* c, const void* a, const void* b) const {
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    for (Odometer at(blocks_, begin); begin < end; ++begin, at.next()) {
      Gemm block = whole_;
      block.rows = std::min(blockRows_, whole_.rows - at.index(blocks_.size() - 2) * blockRows_);
      block.columns = std::min(blockColumns_, whole_.columns - at.index(blocks_.size() - 1) * blockColumns_);
      const bool small = multiplications(block.rows, block.columns, block.depth) <= smallProduct;
      (small ? small_ : large_)(block, static_cast<const std::byte*>(a) + at.offset(0) * elementSize_,
                                static_cast<const std::byte*>(b) + at.offset(1) * elementSize_,
                                static_cast<std::byte*>(c) + at.offset(2) * elementSize_);
    }
  });
}

}  // namespace dodiff::detail
