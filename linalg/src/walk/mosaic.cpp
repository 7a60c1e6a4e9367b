#include "linalg/walk/mosaic.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "walk/matrix_copy.hpp"

namespace dodiff::detail {
namespace {

using RowIndex = std::array<std::int64_t, Shape::maxRank>;

/// The place in its input of a piece's first element in a row, if it has any there.
std::optional<std::int64_t> startIn(const Mosaic::Piece& piece, const RowIndex& row) {
  std::int64_t place = piece.from.offset;
  for (std::size_t axis = 0; axis + 1 < piece.box.sizes.size(); ++axis) {
    const std::int64_t inside = row[axis] - piece.box.corner[axis];
    if (inside < 0 || inside >= piece.box.sizes[axis]) return std::nullopt;
    place += inside * piece.from.strides[axis];
  }
  return place;
}

void copyRun(std::int64_t size, const std::byte* from, std::int64_t count, std::int64_t stride,
             std::byte* to) {
  if (stride != 1 && count != 1) return copyMatrix(size, from, {}, {count, {stride, 1}}, to);
  // A margin is often one number, which is not worth a call.
  count* size == 8 ? std::memcpy(to, from, 8) : std::memcpy(to, from, count * size);
}

}  // namespace

Mosaic::Mosaic(std::vector<std::int64_t> sizes, std::vector<Piece> pieces)
    : sizes_(std::move(sizes)), pieces_(std::move(pieces)) {
  for (std::size_t axis = sizes_.size() - 1; axis-- > 0;) mergeWithNext(axis);
  std::ranges::sort(pieces_, {}, [](const Piece& piece) { return piece.box.corner.back(); });
}

void Mosaic::mergeWithNext(std::size_t axis) {
  const std::int64_t length = sizes_[axis + 1];
  const auto staysOneRun = [&](const Piece& piece) {
    const auto& [box, input, from] = piece;
    return box.sizes[axis] == 1 || length == 1 ||
           (box.sizes[axis + 1] == length && from.strides[axis] == length * from.strides[axis + 1]);
  };
  if (!std::ranges::all_of(pieces_, staysOneRun)) return;
  const auto merge = [axis](std::vector<std::int64_t>& numbers, std::int64_t both) {
    *numbers.erase(numbers.begin() + static_cast<std::ptrdiff_t>(axis)) = both;
  };
  merge(sizes_, sizes_[axis] * length);
  for (auto& [box, input, from] : pieces_) {
    merge(box.corner, box.corner[axis] * length + box.corner[axis + 1]);
    merge(box.sizes, box.sizes[axis] * box.sizes[axis + 1]);
    merge(from.strides, from.strides[length == 1 ? axis : axis + 1]);
  }
}

const void* Mosaic::read(std::int64_t size, const void* const* inputs, std::int64_t first, std::int64_t count,
                         void* buffer) const {
  const std::size_t last = sizes_.size() - 1;
  RowIndex index;
  for (std::size_t axis = last; axis > 0; first /= sizes_[axis--]) index[axis] = first % sizes_[axis];
  index[0] = first;
  auto* to = static_cast<std::byte*>(buffer);
  const auto clear = [&](std::int64_t length) {
    to = length == 0 ? to : std::fill_n(to, length * size, std::byte{});
  };

  for (std::int64_t left = count; left > 0;) {
    std::int64_t column = std::exchange(index[last], 0);
    const std::int64_t end = std::min(sizes_[last], column + left);
    left -= end - column;
    for (const Piece& piece : pieces_) {
      const std::int64_t begin = std::max(column, piece.box.corner[last]);
      const std::int64_t length = std::min(end, piece.box.corner[last] + piece.box.sizes[last]) - begin;
      const std::optional<std::int64_t> start = length > 0 ? startIn(piece, index) : std::nullopt;
      if (!start) continue;
      const std::int64_t stride = piece.from.strides[last];
      const std::byte* from = static_cast<const std::byte*>(inputs[piece.input]) +
                              (*start + (begin - piece.box.corner[last]) * stride) * size;
      if (length == count && stride == 1) return from;
      clear(begin - column);
      copyRun(size, from, length, stride, to);
      to += length * size;
      column = begin + length;
    }
    clear(end - column);
    for (std::size_t axis = last; axis-- > 0; index[axis] = 0) {
      if (++index[axis] < sizes_[axis]) break;
    }
  }
  return buffer;
}

}  // namespace dodiff::detail
