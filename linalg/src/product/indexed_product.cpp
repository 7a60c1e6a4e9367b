#include "linalg/product/indexed_product.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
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
constexpr std::int64_t panelDepth = 160;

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

/// The depth of panels that share so many steps evenly.
std::int64_t evenDepth(std::int64_t steps) {
  return steps == 0 ? 1 : ceilDivide(steps, ceilDivide(steps, panelDepth));
}

}  // namespace

/// The offsets of some rows, in a and in c.
struct IndexedProduct::Rows {
  std::int64_t count = 0;
  std::array<std::int64_t, mostBlockRows> a, c;
  std::array<std::uint64_t, mostBlockRows> taps;

  template <class Chooses>
  void choose(const Rows& all, const Chooses& chooses) {
    count = 0;
    for (std::int64_t i = 0; i < all.count; ++i) {
      std::tie(a[count], c[count], taps[count]) = std::tuple(all.a[i], all.c[i], all.taps[i]);
      count += chooses(all.taps[i]) ? 1 : 0;
    }
  }
};

IndexedProduct::IndexedProduct(IndexedProductSpec spec)
    : spec_(std::move(spec)),
      rows_(std::ssize(spec_.aRows) * (spec_.sumsImages ? 1 : spec_.images.size)),
      blockRows_(blockRowsOf(spec_, rows_)),
      segments_(ceilDivide(std::ssize(spec_.aSteps), evenDepth(std::ssize(spec_.aSteps))) *
                (spec_.sumsImages ? spec_.images.size : 1)) {
  const std::int64_t steps = std::ssize(spec_.aSteps);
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
  blockCost_ = std::min(rows_, blockRows_) * (evenDepth(steps) * segments_ / parts_ + 1);
  tasks_ = Tasks(positionCount(blocks_), grainFor(blockCost_));
  if (positionCount(blocks_) == 0) return;

  readsB_ = !spec_.packedB && isAsPacked(spec_, width);
  if (spec_.packedB) {
    packedPitch_ = width;
  } else if (!readsB_ && !spec_.sumsImages && spec_.groups.size == 1 && blocks_[1].size > 1) {
    packedPitch_ =
        std::min(width, ceilDivide(spec_.columns * kernelRegisters, width) * width / kernelRegisters);
    packedBytes_ = alignedSize(blocks_[3].size * steps * packedPitch_ * sizeOf(spec_.type));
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

Strips IndexedProduct::strips() const {
  if (stripBlocks_ == 0) return {};
  return {blockRows_, blocks_[2].size * blocks_[3].size / stripBlocks_, blockCost_ * stripBlocks_};
}

std::size_t IndexedProduct::scratchBytes() const {
  return packedBytes_ + (parts_ - 1) * resultSize(spec_) * sizeOf(spec_.type);
}

template <class T, bool ByColumn>
void IndexedProduct::multiplyBlock(const Rows& rows, const Odometer& block, void* cData,
                                   const Factors& factors) const {
  constexpr std::int64_t width = Panel<T>::mostWidth;
  const T* a = static_cast<const T*>(factors.a) + block.offset(0);
  const T* b = static_cast<const T*>(factors.b) + block.offset(1);
  T* c = static_cast<T*>(cData) + block.offset(2);
  T* packed = threadScratch().packedB<T, panelDepth * width>();
  const std::int64_t columns = std::min(width, spec_.columns - block.index(3) * width);
  const auto clear = [&](const Rows& some) {
    for (std::int64_t i = 0; i < some.count; ++i) {
      for (std::int64_t j = 0; j < columns; j += lanes<T>)
        storeUpTo(Batch<T>(T{0}), c + some.c[i] + j, columns - j);
    }
  };
  const auto addSteps = [&](const Rows& some, std::int64_t image, std::int64_t k, std::int64_t end,
                            bool adds) {
    for (const std::int64_t depth = evenDepth(end - k); k < end && some.count != 0; k += depth, adds = true) {
      Panel<T> panel{packed, ceilDivide(columns, lanes<T>) * lanes<T>, std::min(depth, end - k), columns,
                     adds};
      if (packedPitch_ != 0) {
        panel = {b + k * packedPitch_, packedPitch_, panel.depth, columns, adds, panel.depth * packedPitch_};
      } else if (readsB_) {
        panel.b = b + image * spec_.images.strides[1] + spec_.bSteps[k];
        panel.ahead = panel.depth * panel.bPitch;
      } else {
        pack(b + image * spec_.images.strides[1], &spec_.bSteps[k], spec_.bStride, panel, packed);
      }
      multiplyPanel(IndexedOperands<T, ByColumn>{a + image * spec_.images.strides[0], c, some.a.data(),
                                                 some.c.data(), &spec_.aSteps[k]},
                    some.count, panel);
    }
  };

  const std::int64_t steps = std::ssize(spec_.aSteps);
  if (spec_.tapSteps == 0) {
    if (segments_ == 0) clear(rows);
    const std::int64_t depth = evenDepth(steps);
    const std::int64_t begin = segments_ * block.index(0) / parts_;
    for (std::int64_t segment = begin; segment < segments_ * (block.index(0) + 1) / parts_; ++segment) {
      const auto [image, piece] = std::div(segment, ceilDivide(steps, depth));
      addSteps(rows, image, piece * depth, std::min(steps, (piece + 1) * depth), segment != begin);
    }
    return;
  }
  // Short taps make a longer panel together, for the rows that have them all.
  const std::int64_t taps = steps / spec_.tapSteps;
  const auto isWhole = [&](std::uint64_t bits) {
    return 2 * spec_.tapSteps <= panelDepth && std::popcount(bits) == taps;
  };
  Rows some;
  some.choose(rows, isWhole);
  addSteps(some, 0, 0, steps, false);
  Rows others;
  others.choose(rows, std::not_fn(isWhole));
  clear(others);
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    some.choose(others, [&](std::uint64_t bits) { return (bits >> tap & 1U) != 0; });
    addSteps(some, 0, tap * spec_.tapSteps, (tap + 1) * spec_.tapSteps, true);
  }
}

void IndexedProduct::multiplyBlocks(std::int64_t begin, std::int64_t end, void* c, const Factors& factors,
                                    void* partSums) const {
  Rows rows;
  std::int64_t first = -1;
  for (Odometer at(blocks_, begin); begin < end; ++begin, at.next()) {
    if (first != at.index(1) * blockRows_) {
      first = at.index(1) * blockRows_;
      rows.count = std::min(blockRows_, rows_ - first);
      const std::int64_t rowsEach = std::ssize(spec_.aRows);
      for (std::int64_t i = 0, image = first / rowsEach, row = first % rowsEach; i < rows.count; ++i) {
        rows.a[i] = image * spec_.images.strides[0] + spec_.aRows[row];
        rows.c[i] = image * spec_.images.strides[2] + spec_.cRows[row];
        if (spec_.tapSteps != 0) rows.taps[i] = spec_.rowTaps[row];
        if (++row == rowsEach) std::tie(row, image) = std::pair(0, image + 1);
      }
    }
    const std::int64_t part = at.index(0);
    (this->*multiplyBlock_)(
        rows, at,
        part == 0 ? c
                  : static_cast<std::byte*>(partSums) + (part - 1) * resultSize(spec_) * sizeOf(spec_.type),
        factors);
  }
}

Factors IndexedProduct::prepare(Factors given, void* scratch) const {
  if (packedBytes_ == 0) return given;
  dispatch<types::floating>(spec_.type, [&]<class T>() {
    constexpr std::int64_t width = Panel<T>::mostWidth;
    packing_.run([&](std::int64_t panel, std::int64_t end) {
      for (; panel < end; ++panel) {
        pack<T>(static_cast<const T*>(given.b) + panel * width * spec_.bStride, spec_.bSteps.data(),
                spec_.bStride,
                {nullptr, packedPitch_, std::ssize(spec_.bSteps),
                 std::min(width, spec_.columns - panel * width), false},
                static_cast<T*>(scratch) + panel * blocks_[3].strides[1]);
      }
    });
  });
  return {given.a, scratch};
}

void IndexedProduct::operator()(void* c, const void* a, const void* b, void* scratch) const {
  const Factors factors = prepare({a, b}, scratch);
  void* partSums = static_cast<std::byte*>(scratch) + packedBytes_;
  tasks_.run([&](std::int64_t begin, std::int64_t end) { multiplyBlocks(begin, end, c, factors, partSums); });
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
