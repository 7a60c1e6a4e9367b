#include "linalg/array/slicing.hpp"

#include <algorithm>
#include <utility>

#include "linalg/array/strides.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

SlicedAxis::SlicedAxis(const Slice& slice, std::int64_t size)
    : step(std::clamp(slice.step, -size - 1, size + 1)) {
  requireStep(step);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto place = [&](std::int64_t given) {
    return std::clamp(given < 0 ? given + size : given, lowest, size + lowest);
  };
  first = place(slice.begin.value_or(step > 0 ? 0 : INT64_MAX));
  const std::int64_t end = place(slice.end.value_or(step > 0 ? INT64_MAX : INT64_MIN));
  count = ceilDivide(std::max<std::int64_t>(step > 0 ? end - first : first - end, 0), std::abs(step));
  if (count <= 1) step = 1;
}

void requireStep(std::int64_t step) {
  if (step == 0) fail("a slice's step cannot be 0");
}

std::int64_t checkedPlace(std::string_view subject, const Shape& shape, int axis, std::int64_t place) {
  const std::int64_t size = shape[axis];
  if (place < -size || place >= size)
    fail("{} has shape {}, so the index {} is out of range on axis {}", subject, shape, place, axis);
  return place < 0 ? place + size : place;
}

void requireAxesFor(std::string_view subject, const Shape& shape, std::size_t indices) {
  if (std::cmp_greater(indices, shape.rank()))
    fail("{} has shape {}, which has too few axes for {} {}", subject, shape, indices,
         indices == 1 ? "index" : "indices");
}

}  // namespace dodiff::detail
