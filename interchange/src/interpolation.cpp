#include "interpolation.hpp"

#include "rearranging.hpp"

namespace dodiff::detail::interchange {

SDVariable Interpolation::weightAt(In distance) const {
  const SDVariable d = abs(distance);
  if (!a) return maximum(1 - d, 0);
  const SDVariable inner = ((*a + 2) * d - (*a + 3)) * square(d) + 1;
  const SDVariable outer = *a * (((d - 5) * d + 8) * d - 4);
  return where(d <= 1, inner, where(d < 2, outer, 0));
}

SDVariable takenAt(In x, int axis, In places) {
  return gather(x, clip(as(places, DataType::Int64), 0, valueOf(x.sameDiff(), Size(x, axis)) - 1), axis);
}

SDVariable weightedTaps(In x, int axis, In places, In weights) {
  return sum(takenAt(x, axis, places) * withTrailingAxes(as(weights, x.dataType()), rankOf(x) + 1 - axis),
             axis + 1);
}

}  // namespace dodiff::detail::interchange
