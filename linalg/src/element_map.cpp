#include "linalg/element_map.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "linalg/array_access.hpp"

namespace dodiff::detail {
namespace {

/// Three gathered tiles and the stream that they meet fit in L1.
constexpr std::int64_t tileBytes = 4096;

/// Runs at least this long pay for a call of the loop each.
constexpr std::int64_t longRun = 256;

/// The output is walked as one more array, after the inputs.
Runs runsOf(const Shape& shape, std::span<const Strides> inputs) {
  std::vector<Strides> arrays(inputs.begin(), inputs.end());
  arrays.push_back(contiguousStrides(shape));
  return {shape, arrays};
}

struct Extent {
  std::int64_t count, stride;
};

template <std::int64_t Size>
void gatherSized(const std::byte* from, Extent rows, Extent columns, std::byte* to) {
  for (std::int64_t row = 0; row < rows.count;
       ++row, from += rows.stride * Size, to += columns.count * Size) {
    if (columns.stride == 0) {
      std::array<std::byte, Size> value;
      std::memcpy(value.data(), from, Size);
      for (std::int64_t i = 0; i < columns.count; ++i) std::memcpy(to + i * Size, value.data(), Size);
    } else {
      for (std::int64_t i = 0; i < columns.count; ++i) {
        std::memcpy(to + i * Size, from + i * columns.stride * Size, Size);
      }
    }
  }
}

/// Copies a strided matrix of elements of `size` bytes into contiguous memory.
void gather(std::int64_t size, const std::byte* from, Extent rows, Extent columns, std::byte* to) {
  if (columns.stride == 1 && columns.count >= 16) {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      std::memcpy(to + row * columns.count * size, from + row * rows.stride * size, columns.count * size);
    }
    return;
  }
  switch (size) {
    case 1:
      return gatherSized<1>(from, rows, columns, to);
    case 4:
      return gatherSized<4>(from, rows, columns, to);
    case 8:
      return gatherSized<8>(from, rows, columns, to);
    default:
      return gatherSized<16>(from, rows, columns, to);
  }
}

std::int64_t elementSize(DataType type) { return static_cast<std::int64_t>(sizeOf(type)); }

}  // namespace

void mapRuns(const ElementCode& code, std::span<const NDArray> inputs, std::span<const Strides> strides,
             const NDArray& out) {
  const Runs runs = runsOf(out.shape(), strides);
  std::array<NDArray, maxElementInputs> buffers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (runs.run.strides[i] != 1) buffers[i] = allocateArray({runs.run.size}, inputs[i].dataType());
  }
  forEachPosition(runs.outer, [&](const Odometer& at) {
    std::array<const void*, maxElementInputs> sources{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::int64_t size = elementSize(inputs[i].dataType());
      const auto* first = static_cast<const std::byte*>(rawData(inputs[i])) + at.offset(i) * size;
      sources[i] = first;
      if (runs.run.strides[i] == 1) continue;
      auto* buffer = static_cast<std::byte*>(writableData(buffers[i]));
      gather(size, first, {1, 0}, {runs.run.size, runs.run.strides[i]}, buffer);
      sources[i] = buffer;
    }
    auto* results =
        static_cast<std::byte*>(writableData(out)) + at.offset(inputs.size()) * elementSize(code.result);
    code.expression(runs.run.size, results, sources.data());
  });
}

ElementMap::ElementMap(const ElementCode& code, const Shape& shape, std::span<const DataType> inputTypes,
                       std::span<const Strides> strides)
    : loop_(code.loop), inputCount_(inputTypes.size()) {
  std::ranges::transform(inputTypes, elementSizes_.begin(), elementSize);
  elementSizes_[inputCount_] = elementSize(code.result);
  if (shape.elementCount() == 0) return;

  Runs runs = runsOf(shape, strides);
  run_ = runs.run;
  if (!runs.outer.empty()) {
    rows_ = runs.outer.back();
    runs.outer.pop_back();
  }
  chooseTiles();
  direct_ = gathered_ == 0 && tileColumns_ == shape.elementCount();
  if (direct_) return;

  tiles_ = std::move(runs.outer);
  tiles_.push_back(inBlocksOf(rows_, tileRows_));
  tiles_.push_back(inBlocksOf(run_, tileColumns_));
  const std::int64_t count = positionCount(tiles_);
  tasks_ = code.canFail ? Tasks::serial(count) : Tasks(count, grainFor(tileRows_ * tileColumns_));
}

void ElementMap::chooseTiles() {
  const bool joinsRows = run_.size < longRun && rows_.size > 1;
  std::int64_t capacity = joinsRows ? tileBytes : grainFor(1);
  for (std::size_t i = 0; i < inputCount_; ++i) {
    const std::int64_t stride = run_.strides[i];
    const bool evenlySpaced = !joinsRows || rows_.strides[i] == stride * run_.size;
    if (evenlySpaced && stride == 0) {
      repeated_ |= 1U << i;
    } else if (!evenlySpaced || stride != 1) {
      gathered_ |= 1U << i;
      capacity = std::min(capacity, tileBytes / elementSizes_[i]);
    }
  }
  tileColumns_ = std::min(run_.size, capacity);
  tileRows_ = joinsRows ? std::min(rows_.size, capacity / run_.size) : 1;
}

void ElementMap::runTiles(std::int64_t begin, std::int64_t end, void* out, const void* const* inputs) const {
  struct Gathered {
    const std::byte* source = nullptr;
    std::int64_t count = 0;
    alignas(bufferAlignment) std::array<std::byte, tileBytes> bytes;
  };
  std::array<Gathered, maxElementInputs> buffers;
  std::array<const void*, maxElementInputs> sources{};

  Odometer at(tiles_, begin);
  for (std::int64_t tile = begin; tile < end; ++tile, at.next()) {
    const std::int64_t rows = std::min(tileRows_, rows_.size - at.index(tiles_.size() - 2) * tileRows_);
    const std::int64_t columns =
        std::min(tileColumns_, run_.size - at.index(tiles_.size() - 1) * tileColumns_);
    for (std::size_t i = 0; i < inputCount_; ++i) {
      const auto* source = static_cast<const std::byte*>(inputs[i]) + at.offset(i) * elementSizes_[i];
      sources[i] = source;
      if ((gathered_ >> i & 1U) == 0) continue;
      // An input that is repeated along the rows, such as a bias, is the same in every tile.
      Gathered& buffer = buffers[i];
      if (buffer.source != source || buffer.count < rows * columns) {
        gather(elementSizes_[i], source, {rows, rows_.strides[i]}, {columns, run_.strides[i]},
               buffer.bytes.data());
        buffer.source = source;
        buffer.count = rows * columns;
      }
      sources[i] = buffer.bytes.data();
    }
    loop_(rows * columns, static_cast<std::byte*>(out) + at.offset(inputCount_) * elementSizes_[inputCount_],
          sources.data(), repeated_);
  }
}

}  // namespace dodiff::detail
