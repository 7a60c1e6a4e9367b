// Resizing, an axis at a time. Places and weights are computed in Float64, and fold when the graph is
// planned.

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/attributes.hpp"
#include "image/layout.hpp"

namespace dodiff {
namespace detail::symbolic {
namespace {

SDVariable resizedAlong(In x, int axis, const Size& length, const ResizeAttrs& attrs) {
  SameDiff& sd = x.sameDiff();
  const SDVariable i = cast(countTo(sd, length), DataType::Float64);
  const SDVariable from = valueOf(sd, Size(x, axis), DataType::Float64);
  const SDVariable to = valueOf(sd, length, DataType::Float64);
  const SDVariable sources =
      attrs.alignCorners ? i * (from - 1) / maximum(to - 1, 1) : (i + 0.5) * from / to - 0.5;
  if (attrs.mode == Interpolation::Nearest) return takenAt(x, axis, floor(sources + 0.5));
  Resampling how;
  // Like PyTorch, it takes the cubic of Pillow for antialiasing, and else that of OpenCV.
  if (attrs.mode == Interpolation::Cubic) how.blend.a = attrs.antialias ? -0.5 : -0.75;
  if (attrs.antialias) {
    const int ends = attrs.alignCorners ? 1 : 0;
    how.stretch = {Size(x, axis) - ends, most(length - ends, 1)};
    how.excludesOutside = true;
  }
  return resampled(x, axis, sources, how);
}

SDVariable resizedTo(In x, const Sizes& sizes, const ResizeAttrs& attrs) {
  requireEnumerator("Interpolation", attrs.mode, Interpolation::Cubic);
  if (attrs.mode != Interpolation::Nearest) Input(x).requireType(types::floating);
  if (attrs.mode == Interpolation::Nearest && attrs.antialias)
    fail("antialias needs a mode that blends pixels");
  if (std::ssize(sizes) != spatialRankOf(x))
    fail("{} has shape {}, so it takes {} sizes, not {}", Input(x), x.shape(), spatialRankOf(x),
         sizes.size());
  int axis = channelAxisOf(Input(x), attrs.dataFormat) == 1 ? 2 : 1;
  SDVariable y = identityOf(x);
  for (const Size& size : sizes) {
    if (size.number().value_or(0) < 0) fail("a size cannot be {}", size.number().value_or(0));
    if (x.shape()[axis] == 0 && !size.is(0))
      fail("{} has shape {}, with no pixel to read", Input(x), x.shape());
    if (!size.isSame(Size(x, axis))) y = resizedAlong(y, axis, size, attrs);
    ++axis;
  }
  return y;
}

}  // namespace

SDVariable Blend::weightAt(In distance) const {
  const SDVariable d = abs(distance);
  if (!a) return maximum(1 - d, 0);
  const SDVariable inner = ((*a + 2) * d - (*a + 3)) * square(d) + 1;
  const SDVariable outer = *a * (((d - 5) * d + 8) * d - 4);
  return where(d <= 1, inner, where(d < 2, outer, 0));
}

SDVariable fractionOf(SameDiff& sd, const Size& size) {
  constexpr double unit = 0x1p40;
  if (size.number()) return valueOf(sd, size, DataType::Float64);
  return valueOf(sd, roundedDown(size * unit), DataType::Float64) / unit;
}

SDVariable takenAt(In x, int axis, In places) {
  return gather(x, clip(as(places, DataType::Int64), 0, valueOf(x.sameDiff(), Size(x, axis)) - 1), axis);
}

SDVariable resampled(In x, int axis, In sources, const Resampling& how) {
  SameDiff& sd = x.sameDiff();
  const DataType type = sources.dataType();
  const Size reach =
      roundedUp(how.blend.radius() * (how.stretch ? most(how.stretch->from / how.stretch->to, 1) : 1));
  const SDVariable centres = expandDims(sources, 1);
  const SDVariable places = floor(centres) + cast(countTo(sd, 2 * reach) - valueOf(sd, reach - 1), type);
  SDVariable distances = places - centres;
  if (how.stretch) {
    const auto [from, to] = *how.stretch;
    distances *= as(minimum(fractionOf(sd, to) / fractionOf(sd, from), 1), type);
  }
  SDVariable weights = how.blend.weightAt(distances);
  if (how.excludesOutside)
    weights = where(logicalAnd(places >= 0, places < valueOf(sd, Size(x, axis), type)), weights, 0);
  if (how.stretch || how.excludesOutside) weights /= sum(weights, 1, {.keepDims = true});
  // A pixel of weight 0 does not count, whatever it holds.
  return sum(
      chain(takenAt(x, axis, places), withTrailingAxes(as(weights, x.dataType()), rankOf(x) + 1 - axis)),
      axis + 1);
}

}  // namespace detail::symbolic

using namespace detail;
using namespace symbolic;

SDVariable resize(const Argument& x, const std::vector<std::int64_t>& sizes, const ResizeAttrs& attrs) {
  return build("resize", x, [&] { return resizedTo(x, {sizes.begin(), sizes.end()}, attrs); });
}

SDVariable resizeLike(const Argument& x, const SDVariable& like, const ResizeAttrs& attrs) {
  return build("resizeLike", x, [&] {
    graphOf(x).member(like);
    Input(like).requireRank(spatialRankOf(x) + 2);
    const int first = attrs.dataFormat == DataFormat::NHWC ? 1 : 2;
    return resizedTo(x, sizesOf(like, first, first + spatialRankOf(x)), attrs);
  });
}

}  // namespace dodiff
