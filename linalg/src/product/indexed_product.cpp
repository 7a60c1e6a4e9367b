#include "linalg/product/indexed_product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "product/gemm.hpp"
#include "product/microkernel.hpp"
#include "product/pairwise_parts.hpp"

namespace dodiff::detail {
namespace {

/// Enough rows to make up for packing a panel, or for fetching one.
constexpr std::int64_t mostBlockRows = 216;

/// So many blocks of rows keep the threads busy with no cut between columns.
constexpr std::int64_t severalRowBlocks = 8;

/// So that a panel fits in L1.
const std::int64_t panelDepth = getenv("PD") ? atoi(getenv("PD")) : 160;

/// A block's own part of a stays in L2.
const std::int64_t mostOwnBytes = getenv("OWN") ? atoi(getenv("OWN")) << 10 : 512 << 10;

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

template <int Rows, class T, bool ByColumn>
[[gnu::noinline]] void multiplyFrom(const IndexedOperands<T, ByColumn>& operands, const Panel<T>& given,
                                    std::int64_t row, std::int64_t ahead) {
  Panel<T> panel = given;
  panel.ahead = ahead;
  multiplyNarrowBlock<Rows, Rows <= kernelRows ? kernelRegisters : narrowRegisters>(
      IndexedOperands<T, ByColumn>(operands), row, panel);
}

/// Blocks of three or five rows are left out, for the library's size.
template <class T, bool ByColumn>
void multiplyPanel(const IndexedOperands<T, ByColumn>& operands, std::int64_t rows, const Panel<T>& panel) {
  static constexpr std::array byHalf = {multiplyFrom<1, T, ByColumn>, multiplyFrom<2, T, ByColumn>,
                                        multiplyFrom<4, T, ByColumn>, multiplyFrom<6, T, ByColumn>,
                                        multiplyFrom<narrowRows, T, ByColumn>};
  for (std::int64_t row = 0, block = 0; row < rows; ++block) {
    const std::int64_t half = rowsAtOnce(rows - row, panel) / 2;
    byHalf[half](operands, panel, row, panel.aheadOf(block));
    row += std::max<std::int64_t>(1, 2 * half);
  }
}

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

/// By column there is little to pack, so the blocks can be as small as stays in the cache.
std::int64_t blockRowsOf(const IndexedProductSpec& spec, std::int64_t rows) {
  constexpr std::int64_t unit = 4 * kernelRows;
  const std::int64_t most =
      spec.byColumn && !spec.sumsImages
          ? std::clamp(std::min(rows / severalRowBlocks, (32 << 10) / spec.columns), unit, mostBlockRows) /
                unit * unit
          : mostBlockRows;
  return rows <= most ? std::max<std::int64_t>(1, rows)
                      : ceilDivide(rows, ceilDivide(rows, most) * unit) * unit;
}

/// Whether the steps are as the rows of a packed panel would be, and as near each other.
bool isAsPacked(const IndexedProductSpec& spec, std::int64_t width) {
  const auto isIrregular = [&](std::int64_t a, std::int64_t b) { return b - a != spec.columns; };
  return spec.bStride == 1 && spec.columns <= width && spec.columns % (width / kernelRegisters) == 0 &&
         std::ranges::adjacent_find(spec.bSteps, isIrregular) == spec.bSteps.end();
}

}  // namespace

/// Rows of c, and one panel of them. Row i reads from `a + aRows[i]`.
struct IndexedProduct::Block {
  const void* a;
  std::int64_t rows, columns, part;
  std::array<std::int64_t, mostBlockRows> aRows, cRows;
};

IndexedProduct::IndexedProduct(IndexedProductSpec spec)
    : spec_(std::move(spec)),
      size_(static_cast<std::int64_t>(sizeOf(spec_.type))),
      rows_(std::ssize(spec_.aRows) * (spec_.sumsImages ? 1 : spec_.images.size)),
      blockRows_(blockRowsOf(spec_, rows_)),
      segments_(ceilDivide(std::ssize(spec_.aSteps), panelDepth)) {
  const std::int64_t steps = std::ssize(spec_.aSteps);
  depth_ = segments_ == 0 ? 1 : ceilDivide(steps, segments_);
  segments_ = ceilDivide(steps, depth_) * (spec_.sumsImages ? spec_.images.size : 1);
  const std::int64_t width = panelWidth(spec_.type);
  multiplyBlock_ = dispatch<types::floating>(spec_.type, [&]<class T>() {
    return spec_.byColumn ? &IndexedProduct::multiplyBlock<T, true>
                          : &IndexedProduct::multiplyBlock<T, false>;
  });
  blocks_ = {{},
             inBlocksOf({rows_, {}}, blockRows_),
             spec_.groups,
             inBlocksOf({spec_.columns, {spec_.byColumn ? 1 : 0, spec_.bStride, 1}}, width)};
  if (spec_.sumsImages) splitSums();
  blockCost_ = std::min(rows_, blockRows_) * (depth_ * segments_ / parts_ + 1);
  tasks_ = Tasks(positionCount(blocks_), grainFor(blockCost_));
  if (positionCount(blocks_) == 0) return;

  readsB_ = !spec_.packedB && isAsPacked(spec_, width);
  if (spec_.packedB) {
    packedPitch_ = width;
  } else if (!readsB_ && !spec_.sumsImages && spec_.groups.size == 1 && blocks_[1].size > 1) {
    packedPitch_ =
        std::min(width, ceilDivide(spec_.columns * kernelRegisters, width) * width / kernelRegisters);
    packedBytes_ = alignedSize(blocks_[3].size * steps * packedPitch_ * size_);
    packing_ = Tasks(blocks_[3].size, grainFor(steps * packedPitch_));
  }
  if (packedPitch_ != 0) blocks_[3].strides[1] = steps * packedPitch_;

  const std::int64_t across = blocks_[2].size * blocks_[3].size;
  if (spec_.sumsImages) {
    stripBlocks_ = 0;
  } else if (blocks_[1].size < severalRowBlocks && spec_.columns % width == 0) {
    stripBlocks_ = 1;
  } else if (blocks_[1].size > 1 || across == 1) {
    stripBlocks_ = across;
  }
  if (spec_.makeA && steps != 0) planA(stripBlocks_ != across);
}

void IndexedProduct::splitSums() {
  // Each part has a result of its own, so there are many only where each is long.
  const auto isWorthHalving = [&](std::int64_t enoughBlocks, std::int64_t fewestSegments) {
    return parts_ * std::max<std::int64_t>(1, positionCount(blocks_)) < enoughBlocks &&
           2 * parts_ * fewestSegments <= segments_;
  };
  while (isWorthHalving(16, 4) || isWorthHalving(1024, 64)) parts_ *= 2;
  // In single precision, the rounding of more segments than this would show in their sum.
  constexpr std::int64_t mostSegments = 256;
  constexpr std::int64_t mostScratch = 1 << 26;
  while (spec_.type == DataType::Float32 && segments_ > parts_ * mostSegments &&
         2 * parts_ * resultSize(spec_) <= mostScratch) {
    parts_ *= 2;
  }
  blocks_.front().size = parts_;
}

std::int64_t IndexedProduct::offsetOfRow(std::int64_t row) const {
  return row / std::ssize(spec_.aRows) * spec_.images.strides[0] + spec_.aRows[row % std::ssize(spec_.aRows)];
}

/// Each block of rows makes what it reads of a, just before, if that is little. Else all of a is made first.
void IndexedProduct::planA(bool isCutAcross) {
  const auto [first, last] = std::ranges::minmax(spec_.aSteps);
  firstStep_ = first;
  endOfSteps_ =
      last + 1 + (spec_.groups.size - 1) * spec_.groups.strides[0] + (spec_.byColumn ? spec_.columns - 1 : 0);
  const std::int64_t all = spec_.images.size * spec_.images.strides[0];
  std::int64_t most = 0;
  std::int64_t total = 0;
  for (std::int64_t row = 0; row < rows_ && !isCutAcross; row += blockRows_) {
    const std::int64_t count =
        offsetOfRow(std::min(rows_, row + blockRows_) - 1) - offsetOfRow(row) + endOfSteps_ - first;
    most = std::max(most, count);
    total += count;
  }
  if (isCutAcross || most * size_ > mostOwnBytes || total > 3 * all) {
    aBytes_ = alignedSize(all * size_) + bufferAlignment;
    making_ = Tasks(all, grainFor(1));
  } else {
    makesOwnA_ = true;
    tasks_ = Tasks(blocks_[1].size, grainFor(blockCost_ * stripBlocks_));
  }
}

Strips IndexedProduct::strips() const {
  if (stripBlocks_ == 0) return {};
  return {blockRows_, blocks_[2].size * blocks_[3].size / stripBlocks_, blockCost_ * stripBlocks_};
}

std::size_t IndexedProduct::scratchBytes() const {
  return aBytes_ + packedBytes_ + (parts_ - 1) * resultSize(spec_) * size_;
}

template <class T, bool ByColumn>
void IndexedProduct::multiplyBlock(const Block& block, void* cData, const void* bData) const {
  constexpr std::int64_t width = Panel<T>::mostWidth;
  const auto* b = static_cast<const T*>(bData);
  auto* c = static_cast<T*>(cData);
  T* packed = threadScratch().packedB<T, 1024 * width>();
  for (std::int64_t i = 0; i < block.rows && segments_ == 0; ++i)
    std::fill_n(c + block.cRows[i], block.columns, T{0});
  const std::int64_t steps = std::ssize(spec_.aSteps);
  const std::int64_t begin = segments_ * block.part / parts_;
  for (std::int64_t segment = begin, end = segments_ * (block.part + 1) / parts_; segment < end; ++segment) {
    const std::int64_t image = segment / ceilDivide(steps, depth_);
    const std::int64_t k = segment % ceilDivide(steps, depth_) * depth_;
    Panel<T> panel{packed, ceilDivide(block.columns, lanes<T>) * lanes<T>, std::min(depth_, steps - k),
                   block.columns, segment != begin};
    if (packedPitch_ != 0) {
      panel = {b + k * packedPitch_, packedPitch_, panel.depth,
               panel.width,          panel.adds,   panel.depth * packedPitch_};
    } else if (readsB_) {
      panel.b = b + image * spec_.images.strides[1] + spec_.bSteps[k];
      panel.ahead = panel.depth * panel.bPitch;
    } else {
      pack(b + image * spec_.images.strides[1], &spec_.bSteps[k], spec_.bStride, panel, packed);
    }
    multiplyPanel(
        IndexedOperands<T, ByColumn>{static_cast<const T*>(block.a) + image * spec_.images.strides[0], c,
                                     block.aRows.data(), block.cRows.data(), &spec_.aSteps[k]},
        block.rows, panel);
  }
}

void IndexedProduct::multiplyBlocks(std::int64_t begin, std::int64_t end, void* c, const Factors& factors,
                                    void* partSums) const {
  Block block;  // NOLINT(cppcoreguidelines-pro-type-member-init): its tables are long
  const auto* a = static_cast<const std::byte*>(factors.a);
  std::int64_t firstRow = -1;
  for (Odometer at(blocks_, begin); begin < end; ++begin, at.next()) {
    if (std::exchange(firstRow, at.index(1) * blockRows_) != at.index(1) * blockRows_) {
      block.rows = std::min(blockRows_, rows_ - firstRow);
      const std::int64_t start = !makesOwnA_ ? 0 : offsetOfRow(firstRow) + firstStep_;
      const std::int64_t rowsEach = std::ssize(spec_.aRows);
      for (std::int64_t i = 0, image = firstRow / rowsEach, row = firstRow % rowsEach; i < block.rows; ++i) {
        block.aRows[i] = image * spec_.images.strides[0] + spec_.aRows[row] - start;
        block.cRows[i] = image * spec_.images.strides[2] + spec_.cRows[row];
        if (++row == rowsEach) std::tie(row, image) = std::pair(0, image + 1);
      }
      if (makesOwnA_) {
        std::byte* own = threadScratch().images<(512 << 10) + bufferAlignment>();
        const std::int64_t count = block.aRows[block.rows - 1] + endOfSteps_;
        spec_.makeA(factors.a, start, start + count, own);
        std::fill_n(own + count * size_, bufferAlignment, std::byte{});
        a = own;
      }
    }
    block.a = a + at.offset(0) * size_;
    block.columns = std::min(panelWidth(spec_.type), spec_.columns - at.index(3) * panelWidth(spec_.type));
    block.part = at.index(0);
    auto* result = static_cast<std::byte*>(block.part == 0 ? c : partSums);
    const std::int64_t place = std::max<std::int64_t>(0, block.part - 1) * resultSize(spec_) + at.offset(2);
    (this->*multiplyBlock_)(block, result + place * size_,
                            static_cast<const std::byte*>(factors.b) + at.offset(1) * size_);
  }
}

Factors IndexedProduct::prepare(Factors given, void* scratch) const {
  auto* memory = static_cast<std::byte*>(scratch);
  if (aBytes_ != 0) {
    std::fill_n(memory + aBytes_ - 2 * bufferAlignment, 2 * bufferAlignment, std::byte{});
    making_.run([&](std::int64_t begin, std::int64_t end) {
      spec_.makeA(given.a, begin, end, memory + begin * size_);
    });
    given.a = memory;
  }
  if (packedBytes_ == 0) return given;
  dispatch<types::floating>(spec_.type, [&]<class T>() {
    constexpr std::int64_t width = Panel<T>::mostWidth;
    packing_.run([&](std::int64_t panel, std::int64_t end) {
      for (; panel < end; ++panel) {
        pack<T>(static_cast<const T*>(given.b) + panel * width * spec_.bStride, spec_.bSteps.data(),
                spec_.bStride,
                {nullptr, packedPitch_, std::ssize(spec_.bSteps),
                 std::min(width, spec_.columns - panel * width), false},
                reinterpret_cast<T*>(memory + aBytes_) + panel * blocks_[3].strides[1]);
      }
    });
  });
  return {given.a, memory + aBytes_};
}

void IndexedProduct::operator()(void* c, const void* a, const void* b, void* scratch) const {
  const Factors factors = prepare({a, b}, scratch);
  void* partSums = static_cast<std::byte*>(scratch) + aBytes_ + packedBytes_;
  const std::int64_t unit = !makesOwnA_ ? 1 : stripBlocks_;
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    multiplyBlocks(begin * unit, end * unit, c, factors, partSums);
  });
  const std::int64_t count = resultSize(spec_);
  dispatch<types::floating>(spec_.type, [&]<class T>() {
    addPairwise(parts_, count, [&](std::int64_t part) {
      return part == 0 ? static_cast<T*>(c) : static_cast<T*>(partSums) + (part - 1) * count;
    });
  });
}

void IndexedProduct::multiplyStrip(std::int64_t strip, void* c, const Factors& prepared) const {
  multiplyBlocks(strip * stripBlocks_, (strip + 1) * stripBlocks_, c, prepared, nullptr);
}

}  // namespace dodiff::detail
