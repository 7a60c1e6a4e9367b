// The choice among GEMV, a blocked GEMM and BLAS, and the partition of a product into blocks for the threads.
// Both go by type and shape alone, so that no result depends on the number of threads:
//
//   [1, 512] x [512, 512]       one row: GEMV, which reads the matrix once
//   [256, 784] x [784, 128]     Goto's blocked GEMM, in strips of rows
//   [8, 65536] x [65536, 8]     a small result of long sums: split-K, with the parts added in order
//   complex numbers             blocks for BLAS
//   8-bit codes                 a blocked GEMM of their own, on a packed b

#include "linalg/product/matrix_product.hpp"

#include <algorithm>
#include <cstddef>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/reduce/summation.hpp"
#include "product/gemm.hpp"
#include "product/pairwise_parts.hpp"

namespace dodiff::detail {
namespace {

/// So many multiplications take as long as an elementwise addition.
constexpr double multiplicationsPerOperation = 2;

/// A block takes at least so many of those: a microsecond or two.
constexpr double smallestBlock = 3e4;

// Each block packs its own copy of its operands, so past the first cut a block keeps sides this long.
constexpr std::int64_t fewestRows = 120;
constexpr std::int64_t fewestColumns = 256;
constexpr std::int64_t leastDepth = 512;

/// Sums are split only for a result this small, since one thread adds up the parts.
constexpr std::int64_t smallResult = 4096;

constexpr std::int64_t cachedBytes = 512 << 10;
constexpr std::int64_t severalBlocks = 8;

/// Past the first count, blocks stay four times as large.
constexpr std::int64_t manyBlocks = 64;
constexpr std::int64_t enoughBlocks = 1024;

bool isVector(const Gemm& gemm) { return gemm.rows == 1 || gemm.columns == 1; }

/// How many terms a sum in single precision takes before its rounding shows. Longer ones are made in parts. A
/// blocked product already adds its terms in blocks, and a vector's does not.
std::int64_t mostTerms(DataType type, const Gemm& gemm) {
  if (type != DataType::Float32 && type != DataType::Complex64) return gemm.depth;
  if (isVector(gemm)) return gemm.depth <= 1024 ? gemm.depth : 256;
  return gemm.depth <= 16384 ? gemm.depth : 8192;
}

/// The elements of all the products, for blocks that end with rows, columns and parts of sums.
std::int64_t resultSize(const Gemm& whole, std::span<const Dimension> blocks) {
  std::int64_t size = whole.rows * whole.columns;
  for (const Dimension& axis : blocks.first(blocks.size() - 3)) size *= axis.size;
  return size;
}

/// A narrow product takes about as long as one of whole registers, and a vector's as reading the matrix.
double costOf(const Gemm& gemm, std::int64_t elementSize) {
  const auto padded = [&](std::int64_t side) {
    return static_cast<double>(isVector(gemm) ? side : std::max<std::int64_t>(side, 12));
  };
  const double multiplications =
      padded(gemm.rows) * padded(gemm.columns) * static_cast<double>(gemm.depth + 4);
  return multiplications * static_cast<double>(elementSize) / 4 /
         (isVector(gemm) ? 1 : multiplicationsPerOperation);
}

Strides batchStrides(const Factor& factor, const Shape& batch) {
  Strides strides(batch.rank());
  for (int axis = 0, skipped = batch.rank() + 2 - factor.shape.rank(); axis + 2 < factor.shape.rank(); ++axis)
    strides[skipped + axis] = factor.shape[axis] == 1 ? 0 : factor.window.strides[axis];
  return strides;
}

std::int64_t pitchOf(const Factor& factor) { return factor.window.strides[factor.shape.rank() - 2]; }

/// One of the products, and how to step from one to the next.
struct Batched {
  explicit Batched(const ProductSpec& spec)
      : each{spec.c[-2],      spec.c[-1], depthOf(spec),  pitchOf(spec.a),
             pitchOf(spec.b), spec.c[-1], spec.a.adjoint, spec.b.adjoint} {
    const Shape batch = batchOf(spec.c);
    const Runs runs(batch, std::array{batchStrides(spec.a, batch), batchStrides(spec.b, batch),
                                      batchStrides({spec.c, false}, batch)});
    steps = runs.outer;
    if (runs.run.strides[1] == 0 && !each.adjointA && runs.run.strides[0] == each.rows * each.aPitch) {
      each.rows *= runs.run.size;  // one b for all: the matrices of a are the rows of a taller one
    } else {
      steps.push_back(runs.run);
    }
  }

  Gemm each;
  std::vector<Dimension> steps;
};

const void* advanced(const void* data, std::int64_t bytes) {
  return static_cast<const std::byte*>(data) + bytes;
}

/// Large products too: OpenBLAS is no faster.
bool suitsMicrokernel(const ProductSpec& spec) {
  return (types::floating.has(spec.type) || spec.ofCodes) && depthOf(spec) != 0;
}

std::int64_t factorSizeOf(const ProductSpec& spec) {
  return spec.ofCodes ? 1 : static_cast<std::int64_t>(sizeOf(spec.type));
}

/// In elements of b.
std::int64_t packedColumn(const ProductSpec& spec) {
  return spec.ofCodes ? packedCodeBytes(depthOf(spec)) : depthOf(spec);
}

/// Columns are cut between panels, unless they are all in one and not yet packed.
std::int64_t columnUnit(DataType type, const Gemm& gemm) {
  return gemm.packedB || gemm.columns > panelWidth(type) ? panelWidth(type) : 16;
}

/// Whether it has few results, and each is a long sum.
bool isDeep(const Gemm& gemm) {
  return gemm.rows * gemm.columns <= smallResult && gemm.depth >= 4 * std::max(gemm.rows, gemm.columns);
}

std::int64_t& longerSide(Gemm& gemm) { return gemm.rows >= gemm.columns ? gemm.rows : gemm.columns; }

/// A width that divides the columns, some units less than `widest` but at least half of it; or else `widest`.
std::int64_t evenWidth(std::int64_t columns, std::int64_t widest, std::int64_t unit) {
  for (std::int64_t width = widest; width > 0 && 2 * width >= widest; width -= unit) {
    if (columns % width == 0) return width;
  }
  return widest;
}

}  // namespace

std::optional<Factor> Factor::through(const Walk& walk, DataType type) const {
  const int last = shape.rank() - 1;
  const std::optional<Window> source = walk.over(shape);
  if (!source || std::min(shape[last], shape[last - 1]) == 1)
    return std::nullopt;  // vectors must be contiguous
  Factor factor = *this;
  factor.window = *source;
  if (source->strides[last] != 1 && !types::complex.has(type)) {  // their adjoint would also conjugate
    factor.shape = withSize(withSize(shape, last, shape[last - 1]), last - 1, shape[last]);
    factor.adjoint = !adjoint;
    std::swap(factor.window.strides[last - 1], factor.window.strides[last]);
  }
  if (factor.window.strides[last] != 1 || pitchOf(factor) < factor.shape[last]) return std::nullopt;
  return factor;
}

void multiplyMatrices(const ProductSpec& spec, void* c, const void* a, const void* b) {
  if (spec.c.elementCount() == 0) return;
  const Batched batched(spec);
  if (mostTerms(spec.type, batched.each) < batched.each.depth) {
    const MatrixProduct inParts(spec);
    return inParts(c, a, b, allocateBytes(inParts.scratchBytes()).get());
  }
  const auto size = static_cast<std::int64_t>(sizeOf(spec.type));
  forEachPosition(batched.steps, [&](const Odometer& at) {
    blasGemm(spec.type)(batched.each, advanced(a, (spec.a.window.offset + at.offset(0)) * size),
                        advanced(b, (spec.b.window.offset + at.offset(1)) * size),
                        static_cast<std::byte*>(c) + at.offset(2) * size);
  });
}

bool isSmall(const ProductSpec& spec) {
  constexpr std::int64_t deepest = 12;
  const std::int64_t count = spec.c.elementCount();
  const std::int64_t depth = depthOf(spec);
  return !spec.ofCodes && spec.packing == Packing::None && count > 0 && count <= fewTerms && depth > 0 &&
         depth <= deepest && count * depth <= 6 * fewTerms;
}

std::int64_t packedSize(const ProductSpec& spec) {
  if (spec.c.elementCount() == 0 || isSmall(spec) || batchOf(spec.b.shape).elementCount() != 1) return 0;
  if (!suitsMicrokernel(spec) || (isVector(Batched(spec).each) && !spec.ofCodes)) return 0;
  const std::int64_t columns = ceilDivide(spec.c[-1], panelWidth(spec.type)) * panelWidth(spec.type);
  return columns * packedColumn(spec) * factorSizeOf(spec) / static_cast<std::int64_t>(sizeOf(spec.type));
}

Packer::Packer(const ProductSpec& spec)
    : type_(spec.type),
      ofCodes_(spec.ofCodes),
      whole_{0, spec.c[-1], depthOf(spec), 0, pitchOf(spec.b), 0, false, spec.b.adjoint},
      offset_(spec.b.window.offset),
      panelSize_(packedColumn(spec) * panelWidth(type_)),
      tasks_(ceilDivide(whole_.columns, panelWidth(type_)), grainFor(panelSize_ / 4)) {}

void Packer::operator()(const void* b, void* packed) const {
  const std::int64_t size = ofCodes_ ? 1 : static_cast<std::int64_t>(sizeOf(type_));
  const std::int64_t width = panelWidth(type_);
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    Gemm part = whole_;
    part.columns = std::min(end * width, whole_.columns) - begin * width;
    const void* from = advanced(b, (offset_ + begin * width * (whole_.adjointB ? whole_.bPitch : 1)) * size);
    void* to = static_cast<std::byte*>(packed) + begin * panelSize_ * size;
    ofCodes_ ? packCodes(part, from, to) : packPanels(type_, part, from, to);
  });
}

MatrixProduct::MatrixProduct(const ProductSpec& spec, std::int64_t laterCost)
    : type_(spec.type),
      factorSize_(factorSizeOf(spec)),
      elementSize_(static_cast<std::int64_t>(sizeOf(spec.type))),
      aOffset_(spec.a.window.offset * factorSize_),
      bOffset_(0),
      whole_{},
      block_{} {
  if (spec.c.elementCount() == 0) {
    blocks_.assign(3, {.size = 0});
    return;
  }
  const bool isOurs = suitsMicrokernel(spec);
  Batched batched(spec);
  whole_ = batched.each;
  if (isOurs && spec.ofCodes && spec.packing == Packing::None) {
    packer_.emplace(spec);
    packedBytes_ = packedSize(spec) * elementSize_;
  }
  whole_.packedB = spec.packing != Packing::None || packer_;
  if (whole_.packedB) {
    whole_.bPitch = packedColumn(spec);
  } else {
    bOffset_ = spec.b.window.offset * factorSize_;
  }
  block_ = whole_;
  blocks_ = std::move(batched.steps);
  multiply_ = !isOurs                              ? blasGemm(type_)
              : spec.ofCodes                       ? multiplyCodes
              : isVector(whole_) && !isSmall(spec) ? vectorGemm(type_, whole_)
                                                   : blockedGemm(type_);
  if (whole_.depth != 0) cutIntoBlocks(spec, laterCost);
  block_.depth = std::min(block_.depth, mostTerms(type_, whole_));

  const std::int64_t aStep = whole_.adjointA ? whole_.aPitch : 1;
  const std::int64_t bStep = whole_.packedB ? panelWidth(type_) : whole_.adjointB ? 1 : whole_.bPitch;
  blocks_.push_back(
      inBlocksOf({whole_.rows, {whole_.adjointA ? 1 : whole_.aPitch, 0, whole_.cPitch}}, block_.rows));
  blocks_.push_back(inBlocksOf(
      {whole_.columns, {0, whole_.packedB || whole_.adjointB ? whole_.bPitch : 1, 1}}, block_.columns));
  blocks_.push_back(whole_.depth == 0 ? Dimension()
                                      : inBlocksOf({whole_.depth, {aStep, bStep, 0}}, block_.depth));
  tasks_ = Tasks(positionCount(blocks_), grainFor(blockCost()));
  isOneBlock_ = positionCount(blocks_) == 1;
}

void MatrixProduct::cutIntoBlocks(const ProductSpec& spec, std::int64_t laterCost) {
  const bool isOurs = suitsMicrokernel(spec);
  std::int64_t count = positionCount(blocks_);
  // With nothing to pack, and b in every thread's cache, even a few rows make a good strip.
  const bool takesFewRows =
      spec.packing == Packing::InCache && whole_.depth * whole_.columns * elementSize_ <= cachedBytes;
  const bool splitsSums =
      isOurs && !spec.ofCodes && (!takesFewRows || whole_.rows < 8) && count == 1 && isDeep(whole_);
  const auto halve = [&](std::int64_t& side, std::int64_t unit, std::int64_t least) {
    const std::int64_t half = ceilDivide(side, 2 * unit) * unit;
    if (half >= side || (count > 1 && half < (count < manyBlocks ? least : 4 * least))) return false;
    side = half;
    return true;
  };
  const auto cut = [&] {
    if (splitsSums) return count < severalBlocks && halve(block_.depth, 16, leastDepth);
    if (!isOurs) return halve(longerSide(block_), 16, fewestColumns);
    // Strips of rows suit the ops before and after, which share out rows too.
    if (takesFewRows && block_.rows >= 8) return halve(block_.rows, 4, fewestRows);
    if (block_.rows >= std::min(block_.columns, 2 * fewestRows) && halve(block_.rows, 4, fewestRows))
      return true;
    return halve(block_.columns, columnUnit(type_, block_),
                 count < severalBlocks ? fewestColumns : 4 * fewestColumns);
  };
  const auto cost = [&] {
    return costOf(block_, factorSize_) + static_cast<double>(laterCost * block_.rows * block_.columns);
  };
  while (count < enoughBlocks && cost() >= 2 * smallestBlock && cut()) count *= 2;

  // Only strips of one width can take an epilogue.
  if (laterCost != 0) block_.columns = evenWidth(whole_.columns, block_.columns, columnUnit(type_, whole_));
}

std::int64_t MatrixProduct::blockCost() const {
  return static_cast<std::int64_t>(std::min(1e12, costOf(block_, factorSize_)));
}

std::size_t MatrixProduct::scratchBytes() const {
  return packedBytes_ +
         std::max<std::int64_t>(0, blocks_.back().size - 1) * resultSize(whole_, blocks_) * elementSize_;
}

void MatrixProduct::multiplyBlock(const Odometer& block, void* c, const void* a, const void* b) const {
  Gemm gemm = block_;
  gemm.rows = std::min(gemm.rows, whole_.rows - block.index(blocks_.size() - 3) * gemm.rows);
  gemm.columns = std::min(gemm.columns, whole_.columns - block.index(blocks_.size() - 2) * gemm.columns);
  gemm.depth = std::min(gemm.depth, whole_.depth - block.index(blocks_.size() - 1) * gemm.depth);
  multiply_(gemm, advanced(a, aOffset_ + block.offset(0) * factorSize_),
            advanced(b, bOffset_ + block.offset(1) * factorSize_),
            static_cast<std::byte*>(c) + block.offset(2) * elementSize_);
}

Factors MatrixProduct::prepare(Factors given, void* scratch) const {
  if (!packer_) return given;
  (*packer_)(given.b, scratch);
  return {given.a, scratch};
}

void MatrixProduct::operator()(void* c, const void* a, const void* b, void* scratch) const {
  b = prepare({a, b}, scratch).b;  // sums of codes are exact, and so have no parts there
  if (isOneBlock_) return multiply_(whole_, advanced(a, aOffset_), advanced(b, bOffset_), c);
  const std::int64_t size = resultSize(whole_, blocks_);
  const auto resultOf = [&](std::int64_t part) {
    return part == 0 ? c : static_cast<std::byte*>(scratch) + (part - 1) * size * elementSize_;
  };
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    for (Odometer at(blocks_, begin); begin < end; ++begin, at.next())
      multiplyBlock(at, resultOf(at.index(blocks_.size() - 1)), a, b);
  });
  if (blocks_.back().size <= 1) return;
  dispatch<types::differentiable>(type_, [&]<class T>() {
    addPairwise(blocks_.back().size, size,
                [&](std::int64_t part) { return static_cast<T*>(resultOf(part)); });
  });
}

Strips MatrixProduct::strips() const {
  const std::int64_t across = blocks_[blocks_.size() - 2].size;
  if (block_.rows == 0 || whole_.columns % block_.columns != 0 ||
      positionCount(blocks_) != blocks_[blocks_.size() - 3].size * across)
    return {};
  return {block_.rows, across, blockCost()};
}

void MatrixProduct::multiplyStrip(std::int64_t strip, void* c, const Factors& prepared) const {
  const auto [a, b] = prepared;
  if (isOneBlock_) return multiply_(whole_, advanced(a, aOffset_), advanced(b, bOffset_), c);
  multiplyBlock(Odometer(blocks_, strip), c, a, b);
}

}  // namespace dodiff::detail
