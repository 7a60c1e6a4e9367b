// A matrix product whose operands lie where tables of offsets say. A convolution and both its gradients are
// such products, and need no matrix of patches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/array/strides.hpp"
#include "linalg/product/matrix_product.hpp"

namespace dodiff::detail {

/// c[cRows[i] + j] is the sum over k of a[aRows[i] + aSteps[k]] * b[bSteps[k] + j * bStride].
struct IndexedProductSpec {
  using Table = std::vector<std::int64_t>;

  DataType type;  // floating
  Table aRows = {}, cRows = {}, aSteps = {}, bSteps = {};
  std::int64_t columns, bStride;

  /// These repeat the product, with strides for a, b and c. The images share one b, or else are summed into
  /// one c, of which the product then writes the first elements, without a gap.
  Dimension groups, images;
  bool sumsImages = false;

  /// Whether a's offset has j added too. Then a is read up to a cache line past its last element.
  bool byColumn = false;

  /// Whether a Packer has laid out b, of one group, in the order of the steps. It then needs no table.
  bool packedB = false;

  /// If given, the steps fall into up to 64 taps of so many. A row leaves out the taps whose bits it lacks.
  std::int64_t tapSteps = 0;
  std::vector<std::uint64_t> rowTaps = {};
};

/// Threaded, and free of allocation.
class IndexedProduct {
 public:
  explicit IndexedProduct(IndexedProductSpec spec);

  std::size_t scratchBytes() const;
  void operator()(void* c, const void* a, const void* b, void* scratch) const;

  /// The same in two stages, for a c that is a contiguous matrix: b is made ready in the scratch memory, and
  /// then each strip is multiplied.
  Strips strips() const;
  Factors prepare(Factors given, void* scratch) const;
  void multiplyStrip(std::int64_t strip, void* c, const Factors& prepared) const;

 private:
  struct Rows;

  void splitSums();
  void multiplyBlocks(std::int64_t begin, std::int64_t end, void* c, const Factors& factors,
                      void* partSums) const;
  template <class T, bool ByColumn>
  void multiplyBlock(const Rows& rows, const Odometer& block, void* c, const Factors& factors) const;

  IndexedProductSpec spec_;
  void (IndexedProduct::*multiplyBlock_)(const Rows&, const Odometer&, void*, const Factors&) const;
  std::int64_t rows_;  // through all the images, unless those are summed
  std::int64_t blockRows_;
  std::int64_t segments_;          // of the sum, a panel each, through all the images that are summed
  std::int64_t parts_ = 1;         // of the sum, which are computed apart and then added
  std::vector<Dimension> blocks_;  // parts, blocks of rows, groups and panels
  std::int64_t blockCost_ = 0;
  std::int64_t stripBlocks_ = 0;  // how many blocks make a strip; 0 if there are none
  std::int64_t packedPitch_ = 0;  // of a packed b; 0 if each block packs its own, or reads it where it lies
  bool readsB_ = false;           // where it lies
  std::size_t packedBytes_ = 0;   // of what `prepare` packs
  Tasks packing_, tasks_;
};

}  // namespace dodiff::detail
