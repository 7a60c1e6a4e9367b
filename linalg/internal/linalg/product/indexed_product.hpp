// A matrix product whose operands lie where tables of offsets say. A convolution and both its gradients are
// such products, and need no matrix of patches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/array/strides.hpp"
#include "linalg/product/matrix_product.hpp"

namespace dodiff::detail {

/// c[cRows[i] + j] is the sum over k of a[aRows[i] + aSteps[k]] * b[bSteps[k] + j * bStride].
struct IndexedProductSpec {
  using Table = std::vector<std::int64_t>;

  DataType type;  // floating
  Table aRows, cRows, aSteps, bSteps;
  std::int64_t columns, bStride;

  /// These repeat the product, with strides for a, b and c. The images share one b, or else are summed into
  /// one c, of which the product then writes the first elements, without a gap.
  Dimension groups, images;
  bool sumsImages = false;

  /// Whether a's offset has j added too. Then a is read up to a cache line past its last element.
  bool byColumn = false;

  /// Whether a Packer has laid out b, of one group, in the order of the steps. It then needs no table.
  bool packedB = false;

  /// If given, a is not stored, and this makes its elements from `begin` up to `end` of what is passed for
  /// it. `aRows` must then ascend.
  std::function<void(const void* source, std::int64_t begin, std::int64_t end, void* to)> makeA = {};
};

/// Threaded, and free of allocation.
class IndexedProduct {
 public:
  explicit IndexedProduct(IndexedProductSpec spec);

  std::size_t scratchBytes() const;
  void operator()(void* c, const void* a, const void* b, void* scratch) const;

  /// The same in two stages, for a c that is a contiguous matrix: what all blocks share is made ready in the
  /// scratch memory, and then each strip is multiplied.
  Strips strips() const;
  Factors prepare(Factors given, void* scratch) const;
  void multiplyStrip(std::int64_t strip, void* c, const Factors& prepared) const;

 private:
  struct Block;

  void splitSums();
  void planA(bool isCutAcross);
  std::int64_t offsetOfRow(std::int64_t row) const;
  void multiplyBlocks(std::int64_t begin, std::int64_t end, void* c, const Factors& factors,
                      void* partSums) const;
  template <class T, bool ByColumn>
  void multiplyBlock(const Block& block, void* c, const void* b) const;

  IndexedProductSpec spec_;
  void (IndexedProduct::*multiplyBlock_)(const Block&, void*, const void*) const;
  std::int64_t size_;  // of an element
  std::int64_t rows_;  // through all the images, unless those are summed
  std::int64_t blockRows_;
  std::int64_t depth_;             // of a segment, which is one panel of the sum
  std::int64_t segments_;          // through all the images that are summed
  std::int64_t parts_ = 1;         // of the sum, which are computed apart and then added
  std::vector<Dimension> blocks_;  // parts, blocks of rows, groups and panels
  std::int64_t blockCost_ = 0;
  std::int64_t stripBlocks_ = 0;  // how many blocks make a strip; 0 if there are none
  std::int64_t packedPitch_ = 0;  // of a packed b; 0 if each block packs its own, or reads it where it lies
  bool readsB_ = false;           // where it lies
  std::size_t packedBytes_ = 0, aBytes_ = 0;     // what `prepare` makes
  std::int64_t firstStep_ = 0, endOfSteps_ = 0;  // what a row reads of a, from its own offset
  bool makesOwnA_ = false;                       // each block of rows
  Tasks packing_, making_, tasks_;
};

}  // namespace dodiff::detail
