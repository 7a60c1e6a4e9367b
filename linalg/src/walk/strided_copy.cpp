#include "linalg/walk/strided_copy.hpp"

#include <algorithm>

#include "walk/matrix_copy.hpp"

namespace dodiff::detail {

StridedCopy::StridedCopy(DataType type, const Shape& shape, const Window& from, const Window& to)
    : size_(static_cast<std::int64_t>(sizeOf(type))), fromOffset_(from.offset), toOffset_(to.offset) {
  if (shape.elementCount() == 0) return;
  Runs runs(shape, std::array{from.strides, to.strides});
  columns_ = runs.run;
  blocks_ = std::move(runs.outer);
  auto rows = std::ranges::find_if(blocks_, [](const Dimension& each) { return each.strides[0] == 1; });
  const bool transposes = rows != blocks_.end() && columns_.strides[0] > 1;
  if (!blocks_.empty()) {
    if (!transposes) rows = blocks_.end() - 1;
    rows_ = *rows;
    blocks_.erase(rows);
  }

  constexpr std::int64_t blockSize = 4096;
  constexpr std::int64_t transposedSide = 32;
  blockColumns_ = std::min(columns_.size, transposes ? transposedSide : blockSize);
  blockRows_ =
      std::min(rows_.size, (transposes ? transposedSide * transposedSide : blockSize) / blockColumns_);
  blocks_.push_back(inBlocksOf(rows_, blockRows_));
  blocks_.push_back(inBlocksOf(columns_, blockColumns_));
  tasks_ = Tasks(positionCount(blocks_), grainFor(blockRows_ * blockColumns_));
}

void StridedCopy::operator()(const void* from, void* to) const {
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    for (Odometer at(blocks_, begin); begin < end; ++begin, at.next()) {
      const std::int64_t rows = rows_.size - at.index(blocks_.size() - 2) * blockRows_;
      const std::int64_t columns = columns_.size - at.index(blocks_.size() - 1) * blockColumns_;
      copyMatrix(size_, static_cast<const std::byte*>(from) + (fromOffset_ + at.offset(0)) * size_,
                 {std::min(rows, blockRows_), rows_.strides},
                 {std::min(columns, blockColumns_), columns_.strides},
                 static_cast<std::byte*>(to) + (toOffset_ + at.offset(1)) * size_);
    }
  });
}

}  // namespace dodiff::detail
