#include "rearranging.hpp"

#include <algorithm>

#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail::interchange {

SDVariable repeated(In x, int axis, const Size& times) {
  if (times.is(1)) return x;
  axis = normalizeAxis(axis, rankOf(x));
  Sizes sizes = sizesOf(x);
  sizes.insert(sizes.begin() + axis + 1, times);
  return mergeAxes(broadcastToSizes(expandDims(x, axis + 1), sizes), axis, 2);
}

SDVariable tiled(SDVariable x, const Sizes& repeats) {
  if (std::ssize(repeats) != rankOf(x)) fail("it has {} repeats for the shape {}", repeats.size(), x.shape());
  for (int axis = 0; axis < rankOf(x); ++axis) {
    if (!repeats[axis].is(1)) x = mergeAxes(repeated(expandDims(x, axis), axis, repeats[axis]), axis, 2);
  }
  return x;
}

SDVariable withoutAxes(SDVariable x, const std::optional<std::vector<int>>& axes) {
  const Shape shape = x.shape();
  if (!axes && !isKnown(shape))
    fail("with no axes, it needs the sizes that {} leaves open; give the shapes of the inputs", shape);
  const Axes chosen = normalizeAxes(axes.value_or(std::vector<int>()), shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (axes ? std::ranges::count(chosen, axis) != 0 : shape[axis] == 1) x = squeeze(x, axis);
  }
  return x;
}

SDVariables splitInto(In x, const Sizes& sizes, int axis) {
  std::vector<std::int64_t> known;
  for (const Size& size : sizes) {
    if (const auto integer = size.integer(); integer && size.is(static_cast<double>(*integer)))
      known.push_back(*integer);
  }
  if (known.size() == sizes.size()) return split(x, known, axis);
  SDVariables parts;
  Size begin = 0;
  for (const Size& size : sizes) {
    parts.push_back(gather(x, valueOf(x.sameDiff(), begin) + countTo(x.sameDiff(), size), axis));
    begin = begin + size;
  }
  return parts;
}

SDVariable progression(In start, In step, const Size& steps) {
  return reshape(start, {}) +
         as(countTo(start.sameDiff(), most(roundedUp(steps), 0)), start.dataType()) * reshape(step, {});
}

}  // namespace dodiff::detail::interchange
