// A matrix product whose operands lie where tables of offsets say. A convolution and both its gradients are
// such products, and need no matrix of patches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/array/strides.hpp"
#include "linalg/threads/tasks.hpp"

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
};

/// Threaded, and free of allocation.
class IndexedProduct {
 public:
  explicit IndexedProduct(IndexedProductSpec spec);

  std::size_t scratchBytes() const;
  void operator()(void* c, const void* a, const void* b, void* scratch) const {
    (this->*multiply_)(c, a, b, scratch);
  }

 private:
  template <class T, bool ByColumn>
  void multiply(void* c, const void* a, const void* b, void* scratch) const;
  template <class T, bool ByColumn>
  void multiplyBlock(const Odometer& block, const T* a, const T* b, T* c) const;

  IndexedProductSpec spec_;
  void (IndexedProduct::*multiply_)(void*, const void*, const void*, void*) const;
  std::int64_t rows_;              // through all the images, unless those are summed
  std::int64_t segments_;          // of the sum, a panel each, through all the images that are summed
  std::int64_t parts_ = 1;         // of the sum, which are computed apart and then added
  std::vector<Dimension> blocks_;  // parts, blocks of rows, groups and strips
  Tasks tasks_;
};

}  // namespace dodiff::detail
