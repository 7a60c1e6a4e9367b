#include "linalg/walk/walk.hpp"

#include <algorithm>
#include <cstddef>

#include "walk/matrix_copy.hpp"

namespace dodiff::detail {
namespace {

/// Calls `visit(place, done, rows, columns)` for each matrix that some positions fall into, where `done` of
/// them came before it. A dimension's strides are the array's, and then those of the positions.
template <class Visit>
void forEachMatrix(const Walk& walk, std::int64_t first, std::int64_t count, const Visit& visit) {
  const std::int64_t length = walk.runs.run.size;
  const Dimension outer = walk.runs.outer.empty() ? Dimension() : walk.runs.outer.back();
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t position = first + done;
    const std::int64_t columns = std::min(length - position % length, count - done);
    const std::int64_t rows =
        columns < length ? 1 : std::min(outer.size - position / length % outer.size, (count - done) / length);
    visit(walk.placeOf(position), done, Dimension{rows, {outer.strides[0], length}},
          Dimension{columns, {walk.stride(), 1}});
    done += rows * columns;
  }
}

std::vector<Dimension> dimensionsOf(const Runs& runs) {
  std::vector<Dimension> dimensions = runs.outer;
  dimensions.push_back(runs.run);
  return dimensions;
}

}  // namespace

bool Walk::repeats() const {
  const auto stays = [](const Dimension& dimension) {
    return dimension.size > 1 && dimension.strides[0] == 0;
  };
  return stays(runs.run) || std::ranges::any_of(runs.outer, stays);
}

bool Walk::dwells(std::int64_t width) const {
  return offset == 0 && stride() == 0 && runs.run.size == width &&
         (runs.outer.empty() || (runs.outer.size() == 1 && runs.outer[0].strides[0] == 1));
}

std::int64_t Walk::period() const {
  if (staysPut()) return 1;
  return !runs.outer.empty() && runs.outer[0].strides[0] == 0 ? count() / runs.outer[0].size : count();
}

std::optional<Walk> Walk::through(const Walk& inner) const {
  // A position of `inner` is a number with a digit for each dimension. Each of our steps must add to one
  // digit, with no carry.
  struct Digit {
    std::int64_t unit, size, stride, reached;
  };
  std::vector<Digit> digits;
  std::int64_t unit = inner.count();
  for (const Dimension& dimension : dimensionsOf(inner.runs)) {
    unit /= dimension.size;
    digits.push_back({unit, dimension.size, dimension.strides[0], offset / unit % dimension.size});
  }
  std::vector<std::int64_t> sizes;
  Window window{inner.placeOf(offset), {}};
  for (std::vector<Dimension> left = dimensionsOf(runs); !left.empty();) {
    std::int64_t size = left.back().size;
    std::int64_t stride = left.back().strides[0];
    if (stride != 0) {
      const auto digit = std::ranges::find_if(digits, [&](const Digit& each) { return each.unit <= stride; });
      if (digit == digits.end() || stride % digit->unit != 0) return std::nullopt;
      const std::int64_t step = stride / digit->unit;
      size = std::min(size, ceilDivide(digit->size, step));
      digit->reached += (size - 1) * step;
      if (size == 1 || digit->reached >= digit->size || left.back().size % size != 0) return std::nullopt;
      stride = step * digit->stride;
    }
    if (std::ssize(sizes) == Shape::maxRank) return std::nullopt;
    sizes.insert(sizes.begin(), size);
    window.strides.insert(window.strides.begin(), stride);
    left.back() = inBlocksOf(left.back(), size);
    if (left.back().size == 1) left.pop_back();
  }
  return Walk(sizes, window);
}

std::optional<Window> Walk::over(const Shape& shape) const {
  std::vector<Dimension> left = dimensionsOf(runs);
  Window window{offset, Strides(shape.rank())};
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (left.back().size % shape[axis] != 0) return std::nullopt;
    window.strides[axis] = left.back().strides[0];
    left.back() = inBlocksOf(left.back(), shape[axis]);
    if (left.back().size == 1) left.pop_back();
  }
  return window;
}

std::int64_t Walk::placeOf(std::int64_t position) const {
  std::int64_t place = offset;
  const Dimension* inner = &runs.run;
  for (std::size_t axis = runs.outer.size(); axis-- > 0; inner = &runs.outer[axis]) {
    place += position % inner->size * inner->strides[0];
    position /= inner->size;
  }
  return place + position * inner->strides[0];
}

void Walk::gather(std::int64_t size, const void* array, std::int64_t first, std::int64_t count,
                  void* buffer) const {
  forEachMatrix(*this, first, count,
                [&](std::int64_t place, std::int64_t done, const Dimension& rows, const Dimension& columns) {
                  copyMatrix(size, static_cast<const std::byte*>(array) + place * size, rows, columns,
                             static_cast<std::byte*>(buffer) + done * size);
                });
}

void Walk::scatter(std::int64_t size, const void* buffer, std::int64_t first, std::int64_t count,
                   void* array) const {
  forEachMatrix(*this, first, count,
                [&](std::int64_t place, std::int64_t done, Dimension rows, Dimension columns) {
                  std::swap(rows.strides[0], rows.strides[1]);
                  std::swap(columns.strides[0], columns.strides[1]);
                  copyMatrix(size, static_cast<const std::byte*>(buffer) + done * size, rows, columns,
                             static_cast<std::byte*>(array) + place * size);
                });
}

}  // namespace dodiff::detail
