#include "linalg/walk.hpp"

#include <algorithm>
#include <cstddef>

#include "matrix_copy.hpp"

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

std::optional<Walk> Walk::part(std::int64_t first, std::int64_t count) const {
  std::vector<std::int64_t> sizes;
  Window window{placeOf(first), {}};
  for (const Dimension& dimension : dimensionsOf(runs)) {
    sizes.push_back(dimension.size);
    window.strides.push_back(dimension.strides[0]);
  }
  const std::int64_t step = this->count() / sizes[0];
  if (first % step != 0 || count % step != 0) return std::nullopt;
  sizes[0] = count / step;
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
