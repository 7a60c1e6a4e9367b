#include "linalg/array/shape_rules.hpp"

#include <algorithm>
#include <numeric>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

using Placement = std::optional<std::vector<int>>;

/// `axes`, if each size of `small` is that of its axis in `large`, or 1 where it has no axis.
Placement ifExact(const Shape& small, const Shape& large, std::vector<int> axes) {
  if (std::ssize(axes) != small.rank()) return {};
  for (int i = 0; i < small.rank(); ++i) {
    if (!mayEqual(small[i], axes[i] < 0 ? 1 : large[axes[i]])) return {};
  }
  return axes;
}

Placement alignOnLastAxes(const Shape& small, const Shape& large) {
  if (small.rank() > large.rank()) return {};
  std::vector<int> axes(small.rank());
  std::iota(axes.begin(), axes.end(), large.rank() - small.rank());
  for (int i = 0; i < small.rank(); ++i) {
    if (small[i] != 1 && !mayEqual(small[i], large[axes[i]])) return {};
  }
  return axes;
}

Placement alignOnListedAxes(const Shape& small, const Shape& large, const Axes& listed) {
  if (auto inOrderGiven = ifExact(small, large, {listed.begin(), listed.end()})) return inOrderGiven;

  std::vector<int> sameRank(large.rank());
  std::iota(sameRank.begin(), sameRank.end(), 0);
  if (listed.empty()) {
    if (auto sameShape = ifExact(small, large, sameRank)) return sameShape;
  }
  for (const int axis : otherAxes(listed, large.rank())) sameRank[axis] = -1;
  if (auto withOnes = ifExact(small, large, sameRank)) return withOnes;

  if (listed.size() != 1) return {};
  if (auto asRow = ifExact(small, large, {-1, listed[0]})) return asRow;
  return ifExact(small, large, {listed[0], -1});
}

}  // namespace

bool mayEqual(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](std::int64_t x, std::int64_t y) { return mayEqual(x, y); });
}

Shape subShape(const Shape& shape, int begin, int end) {
  return std::vector<std::int64_t>(shape.begin() + begin, shape.begin() + end);
}

Shape batchOf(const Shape& shape) { return subShape(shape, 0, std::max(0, shape.rank() - 2)); }

Shape withSize(const Shape& shape, int axis, std::int64_t size) {
  std::vector<std::int64_t> sizes = shape.toVector();
  sizes[axis] = size;
  return sizes;
}

std::vector<std::int64_t> indexOf(std::int64_t element, const Shape& shape) {
  std::vector<std::int64_t> index(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return index;
}

int normalizeAxis(int axis, int rank) {
  if (rank == 0) fail("axis {} is out of range: a scalar has no axes", axis);
  if (axis < -rank || axis >= rank) {
    fail("axis {} is out of range for rank {}, whose axes are {} to {}", axis, rank, -rank, rank - 1);
  }
  return axis < 0 ? axis + rank : axis;
}

Axes normalizeAxes(const Axes& axes, int rank) {
  std::vector<int> normal;
  for (const int given : axes) {
    const int axis = normalizeAxis(given, rank);
    if (std::ranges::count(normal, axis) != 0) fail("axis {} is repeated in {}", axis, axes);
    normal.push_back(axis);
  }
  return normal;
}

Axes otherAxes(const Axes& axes, int rank) {
  std::vector<int> others(rank);
  std::iota(others.begin(), others.end(), 0);
  for (const int axis : normalizeAxes(axes, rank)) std::erase(others, axis);
  return others;
}

std::optional<Shape> broadcastShapes(const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return broadcastShapes(b, a);
  if (b.rank() == 0 || a == b) return a;
  std::vector<std::int64_t> sizes = a.toVector();
  for (int i = 0; i < b.rank(); ++i) {
    std::int64_t& size = sizes[a.rank() - b.rank() + i];
    if (b[i] == 1) continue;
    if (size != 1 && !mayEqual(size, b[i])) return {};
    if (size == 1 || size == unknownSize) size = b[i];
  }
  return sizes;
}

std::optional<Shape> reshaped(const Shape& source, const Shape& target) {
  std::vector<std::int64_t> sizes = target.toVector();
  const auto open = std::ranges::find(sizes, unknownSize);
  if (open == sizes.end()) {
    return mayEqual(source.elementCount(), target.elementCount()) ? std::optional(target) : std::nullopt;
  }
  *open = 1;
  const std::int64_t others = Shape(sizes).elementCount();
  if (others == unknownSize) fail("only one size of {} may be -1", target);
  if (others == 0) fail("the -1 in {} could be any size, since another size is 0", target);
  if (!isKnown(source)) return target;
  if (source.elementCount() % others != 0) return {};
  *open = source.elementCount() / others;
  return sizes;
}

Placement align(const Shape& small, const Shape& large, const Alignment& alignment) {
  return alignment ? alignOnListedAxes(small, large, normalizeAxes(*alignment, large.rank()))
                   : alignOnLastAxes(small, large);
}

AxisSplit::AxisSplit(const Shape& shape, int axis)
    : outer(subShape(shape, 0, normalizeAxis(axis, shape.rank())).elementCount()),
      length(shape[axis]),
      inner(subShape(shape, normalizeAxis(axis, shape.rank()) + 1, shape.rank()).elementCount()) {}

}  // namespace dodiff::detail
