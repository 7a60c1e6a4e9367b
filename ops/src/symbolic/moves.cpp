#include "ops/symbolic/moves.hpp"

#include <algorithm>
#include <numeric>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/shape.hpp"

#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail::symbolic {
namespace {

/// With places that may lie beyond x.
SDVariable readWithMargins(In x, int axis, In places, Margin margin, In fill) {
  const SDVariable length = valueOf(x.sameDiff(), Size(x, axis));
  if (margin == Margin::Wrap) return gather(x, mod(places, length), axis);
  if (margin == Margin::Reflect) {
    const SDVariable period = maximum(2 * (length - 1), 1);
    const SDVariable phase = mod(places, period);
    return gather(x, minimum(phase, period - phase), axis);
  }
  if (margin == Margin::Edge) return gather(x, clip(places, 0, length - 1), axis);
  const SDVariable withFill = padded(x, axis, 0, 1, margin, fill);
  return gather(withFill, where(places < 0, length, minimum(places, length)), axis);
}

}  // namespace

std::vector<int> axesBetween(int begin, int end) {
  std::vector<int> axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

SDVariable withTrailingAxes(SDVariable x, int rank) {
  while (rankOf(x) < rank) x = expandDims(x, -1);
  return x;
}

SDVariable alongAxis(In vector, int axis, int rank) {
  return withTrailingAxes(vector, rank - normalizeAxis(axis, rank));
}

SDVariable moveAxis(In x, int from, int to) {
  from = normalizeAxis(from, rankOf(x));
  to = normalizeAxis(to, rankOf(x));
  std::vector<int> order = axesBetween(0, rankOf(x));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return from == to ? x : permute(x, order);
}

SDVariable sliced(In x, int axis, const Size& begin, const Size& end, std::int64_t step) {
  if (step == 0) fail("a slice's step cannot be 0");
  if (begin.number() && end.number()) return stridedSlice(x, axis, {begin.integer(), end.integer(), step});
  const Size length(x, axis);
  const int lowest = step > 0 ? 0 : -1;
  const auto place = [&](const Size& given) {
    const Size counted =
        given.mayBeNegative() ? most(given + choose(isBelow(given, 0), length, 0), lowest) : given;
    return least(counted, length + lowest);
  };
  SameDiff& sd = x.sameDiff();
  const Size count = most(roundedUp((place(end) - place(begin)) / step), 0);
  return gather(x, valueOf(sd, place(begin)) + countTo(sd, count) * step, axis);
}

SDVariable padded(In x, int axis, const Size& before, const Size& after, Margin margin, In fill) {
  if (before.is(0) && after.is(0)) return x;
  axis = normalizeAxis(axis, rankOf(x));
  const auto first = before.integer();
  const auto last = after.integer();
  if (const auto left = (before + Size(x, axis) + after).integer(); left.value_or(0) < 0)
    fail("its pads cut more than the {} elements of axis {}", x.shape()[axis], axis);
  // A cut may reach into the constant at the other end. Any other margin is read from what the cut leaves.
  if (margin == Margin::Constant && first && last && std::min(*first, *last) < 0) {
    const SDVariable whole = padded(x, axis, most(before, 0), most(after, 0), margin, fill);
    return stridedSlice(whole, axis, {most(0 - before, 0).integer(), *last < 0 ? last : std::nullopt});
  }
  if (margin != Margin::Constant && (before.mayBeNegative() || after.mayBeNegative())) {
    const SDVariable cut = sliced(x, axis, most(0 - before, 0), most(Size(x, axis) + least(after, 0), 0));
    const Size start = most(before, 0);
    const SDVariable places = countTo(x.sameDiff(), start + Size(cut, axis) + most(after, 0));
    return readWithMargins(cut, axis, places - valueOf(x.sameDiff(), start), margin, fill);
  }

  SameDiff& sd = x.sameDiff();
  if (margin != Margin::Constant || before.mayBeNegative() || after.mayBeNegative())
    return readWithMargins(x, axis, countTo(sd, before + Size(x, axis) + after) - valueOf(sd, before), margin,
                           fill);
  const auto block = [&](const Size& width) {
    Sizes sizes = sizesOf(x);
    sizes[axis] = width;
    return broadcastToSizes(!fill.empty() ? fill : scalarLike(x, 0), sizes);
  };
  SDVariables parts = {x};
  if (!before.is(0)) parts.insert(parts.begin(), block(before));
  if (!after.is(0)) parts.push_back(block(after));
  return concat(parts, axis);
}

SDVariable placesIn(SameDiff& sd, const Sizes& sizes) {
  return reshapeTo(countTo(sd, productOf(sizes)), sizes);
}

SDVariable windowPlaces(SameDiff& sd, const Size& count, const Size& taps, int stride, int dilation) {
  return countTo(sd, count, 0, 2) * stride + countTo(sd, taps) * dilation;
}

}  // namespace dodiff::detail::symbolic
