#include "linalg/product/indexed_product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "linalg/array/type_set.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "product/microkernel.hpp"
#include "product/pairwise_parts.hpp"

namespace dodiff::detail {
namespace {

/// Enough rows to make up for packing a panel.
constexpr std::int64_t blockRows = 192;

constexpr std::int64_t panelDepth = Panel<float>::mostDepth;

template <class T, bool ByColumn>
struct IndexedOperands {
  struct Row {
    Batch<T> at(std::int64_t k, int j) const {
      return ByColumn ? load(first + steps[k] + j * lanes<T>) : Batch<T>(first[steps[k]]);
    }
    const T* first;
    const std::int64_t* steps;
  };

  Row row(std::int64_t i) const { return {a + aRows[i], aSteps}; }
  T* result(std::int64_t i) const { return c + cRows[i]; }

  const T* a;
  T* c;
  const std::int64_t *aRows, *cRows, *aSteps;
};

template <class T>
void pack(const T* b, const std::int64_t* steps, std::int64_t stride, const Panel<T>& panel, T* to) {
  for (std::int64_t k = 0; k < panel.depth; ++k, to += panel.bPitch) {
    if (stride == 1) {
      for (std::int64_t j = 0; j < panel.width; j += lanes<T>)
        loadUpTo(b + steps[k] + j, panel.width - j).store_unaligned(to + j);
      continue;
    }
    for (std::int64_t j = 0; j < panel.bPitch; ++j) to[j] = j < panel.width ? b[steps[k] + j * stride] : 0;
  }
}

std::int64_t resultSize(const IndexedProductSpec& spec) {
  return std::ssize(spec.cRows) * spec.groups.size * spec.columns;
}

}  // namespace

IndexedProduct::IndexedProduct(IndexedProductSpec spec)
    : spec_(std::move(spec)),
      rows_(std::ssize(spec_.aRows) * (spec_.sumsImages ? 1 : spec_.images.size)),
      segments_(ceilDivide(std::ssize(spec_.aSteps), panelDepth) *
                (spec_.sumsImages ? spec_.images.size : 1)) {
  std::int64_t width = 0;
  multiply_ = dispatch<types::floating>(spec_.type, [&]<class T>() {
    width = Panel<T>::mostWidth;
    return spec_.byColumn ? &IndexedProduct::multiply<T, true> : &IndexedProduct::multiply<T, false>;
  });
  blocks_ = {{},
             inBlocksOf({rows_, {}}, blockRows),
             spec_.groups,
             inBlocksOf({spec_.columns, {spec_.byColumn ? 1 : 0, spec_.bStride, 1}}, width)};

  constexpr std::int64_t enoughBlocks = 16;
  constexpr std::int64_t fewestSegments = 4;
  while (spec_.sumsImages && parts_ * std::max<std::int64_t>(1, positionCount(blocks_)) < enoughBlocks &&
         2 * parts_ * fewestSegments <= segments_) {
    parts_ *= 2;
  }
  // In single precision, the rounding of more segments than this would show in their sum.
  constexpr std::int64_t mostSegments = 256;
  constexpr std::int64_t mostScratch = 1 << 26;
  while (spec_.sumsImages && spec_.type == DataType::Float32 && segments_ > parts_ * mostSegments &&
         2 * parts_ * resultSize(spec_) <= mostScratch) {
    parts_ *= 2;
  }
  blocks_.front().size = parts_;
  const std::int64_t steps = std::min(panelDepth, std::ssize(spec_.aSteps)) * segments_ / parts_;
  tasks_ = Tasks(positionCount(blocks_), grainFor(std::min(rows_, blockRows) * (steps + 1)));
}

std::size_t IndexedProduct::scratchBytes() const {
  return static_cast<std::size_t>((parts_ - 1) * resultSize(spec_)) * sizeOf(spec_.type);
}

template <class T, bool ByColumn>
void IndexedProduct::multiplyBlock(const Odometer& block, const T* a, const T* b, T* c) const {
  constexpr std::int64_t width = Panel<T>::mostWidth;
  const std::int64_t firstRow = block.index(1) * blockRows;
  const std::int64_t rows = std::min(blockRows, rows_ - firstRow);
  const Offsets& imageStrides = spec_.images.strides;
  std::array<std::int64_t, blockRows> aRows;
  std::array<std::int64_t, blockRows> cRows;
  const std::int64_t rowsEach = std::ssize(spec_.aRows);
  for (std::int64_t i = 0, image = firstRow / rowsEach, row = firstRow % rowsEach; i < rows; ++i) {
    aRows[i] = image * imageStrides[0] + spec_.aRows[row];
    cRows[i] = image * imageStrides[2] + spec_.cRows[row];
    if (++row == rowsEach) std::tie(row, image) = std::pair(0, image + 1);
  }

  T* packed = threadScratch().packedB<T, panelDepth * width>();
  const std::int64_t columns = std::min(width, spec_.columns - block.index(3) * width);
  Panel<T> panel{packed, ceilDivide(columns, lanes<T>) * lanes<T>, 0, columns, false};
  for (std::int64_t i = 0; i < rows && segments_ == 0; ++i) std::fill_n(c + cRows[i], panel.width, T{0});
  const std::int64_t steps = std::ssize(spec_.aSteps);
  const std::int64_t end = segments_ * (block.index(0) + 1) / parts_;
  for (std::int64_t segment = segments_ * block.index(0) / parts_; segment < end; ++segment) {
    const std::int64_t image = segment / ceilDivide(steps, panelDepth);
    const std::int64_t k = segment % ceilDivide(steps, panelDepth) * panelDepth;
    panel.depth = std::min(panelDepth, steps - k);
    pack(b + image * imageStrides[1], &spec_.bSteps[k], spec_.bStride, panel, packed);
    multiplyPanel(IndexedOperands<T, ByColumn>{a + image * imageStrides[0], c, aRows.data(), cRows.data(),
                                               &spec_.aSteps[k]},
                  rows, panel);
    panel.adds = true;
  }
}

template <class T, bool ByColumn>
void IndexedProduct::multiply(void* c, const void* a, const void* b, void* scratch) const {
  const std::int64_t size = resultSize(spec_);
  const auto resultOf = [&](std::int64_t part) {
    return part == 0 ? static_cast<T*>(c) : static_cast<T*>(scratch) + (part - 1) * size;
  };
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    for (Odometer at(blocks_, begin); begin < end; ++begin, at.next()) {
      multiplyBlock<T, ByColumn>(at, static_cast<const T*>(a) + at.offset(0),
                                 static_cast<const T*>(b) + at.offset(1),
                                 resultOf(at.index(0)) + at.offset(2));
    }
  });
  addPairwise(parts_, size, resultOf);
}

}  // namespace dodiff::detail
