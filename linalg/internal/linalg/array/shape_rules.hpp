// The rules of shapes and axes. All of them accept sizes of -1.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dodiff/linalg/shape.hpp"

namespace dodiff::detail {

inline constexpr std::int64_t unknownSize = -1;

inline bool isKnown(const Shape& shape) { return shape.elementCount() != unknownSize; }

/// Whether the two are equal, or may turn out so.
inline bool mayEqual(std::int64_t a, std::int64_t b) {
  return a == b || a == unknownSize || b == unknownSize;
}
bool mayEqual(const Shape& a, const Shape& b);

/// The axes from `begin` up to `end`.
Shape subShape(const Shape& shape, int begin, int end);

/// The axes before the last two; none for a vector.
Shape batchOf(const Shape& shape);

/// The shape with another size on one axis, which is counted from 0.
Shape withSize(const Shape& shape, int axis, std::int64_t size);

/// The place on each axis of an element that is counted through the whole array.
std::vector<std::int64_t> indexOf(std::int64_t element, const Shape& shape);

/// The axis as a number from 0. Throws if it lies outside [-rank, rank).
int normalizeAxis(int axis, int rank);

/// The same for each axis. Also throws on a repeated one.
Axes normalizeAxes(const Axes& axes, int rank);

/// The axes below `rank` that are not in `axes`, in order.
Axes otherAxes(const Axes& axes, int rank);

/// What NumPy broadcasts the two shapes to, if it can.
std::optional<Shape> broadcastShapes(const Shape& a, const Shape& b);

/// `target` with its -1, if any, worked out so that it holds as many elements as `source`; nothing if
/// the counts cannot agree. Throws if the -1 is ambiguous.
std::optional<Shape> reshaped(const Shape& source, const Shape& target);

/// How a small array lies within a large one: on the listed axes by ND4J's rule (see BaseBroadcastOp),
/// or, with no list, on the last axes by NumPy's.
using Alignment = std::optional<Axes>;

/// For each axis of `small`, the axis of `large` that it lies on, or -1 for one that lies on none.
/// Nothing if the shapes do not fit.
std::optional<std::vector<int>> align(const Shape& small, const Shape& large, const Alignment& alignment);

/// An array seen as [outer, length, inner] around one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis);
  std::int64_t outer, length, inner;
};

}  // namespace dodiff::detail
