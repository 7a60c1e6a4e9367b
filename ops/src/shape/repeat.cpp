// Functions that make an array larger by repeating its elements or padding it.

#include "dodiff/ops/convolution.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "nn/windows.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// The whole axis so many times, or each of its elements.
SDVariable repeated(In x, int axis, std::int64_t times, bool byElement) {
  const int added = byElement ? axis + 1 : axis;
  const SDVariable once = expandDims(x, added);
  return mergeAxes(spread(once, resized(once, added, times)), axis, 2);
}

SDVariable upsample(std::string_view function, int rank, const Argument& x, const std::vector<int>& factors,
                    DataFormat format) {
  return build(function, x, [&] {
    Input(x).requireRank(rank + 2);
    const std::vector<int> each = forEachAxis("the factor", factors, rank);
    const int first = channelAxisOf(Input(x), format) == 1 ? 2 : 1;
    SDVariable larger = x;
    for (int axis = rank; axis-- > 0;) larger = repeated(larger, first + axis, each[axis], true);
    return larger;
  });
}

SDVariable margin(const SDVariable& x, int axis, std::int64_t width, bool after, const PadAttrs& attrs) {
  if (attrs.mode == PadMode::Constant) return filled(attrs.value, x, axis, width);
  const SDVariable like = resized(x, axis, width);
  if (attrs.mode == PadMode::Edge)
    return spread(stridedSlice(x, axis, after ? Slice{-1} : Slice{0, 1}), like);
  if (x.shape()[axis] != unknownSize && width >= x.shape()[axis]) {
    fail("{} has shape {}, and reflects at most {} elements along axis {}, not {}", Input(x), x.shape(),
         x.shape()[axis] - 1, axis, width);
  }
  return requireShapeOf(stridedSlice(x, axis, after ? Slice{-2, -2 - width, -1} : Slice{width, 0, -1}), like,
                        "the reflection");
}

void requireOneForEachAxis(const SDVariable& x, std::size_t count, std::string_view what) {
  if (std::cmp_not_equal(count, x.shape().rank()))
    fail("{} has shape {}, but {} {} were given", Input(x), x.shape(), count, what);
}

}  // namespace

SDVariable upsample1d(const Argument& x, int factor, const UpsampleAttrs& attrs) {
  return upsample("upsample1d", 1, x, {factor}, attrs.dataFormat);
}

SDVariable upsample2d(const Argument& x, const std::vector<int>& factors, const UpsampleAttrs& attrs) {
  return upsample("upsample2d", 2, x, factors, attrs.dataFormat);
}

SDVariable upsample3d(const Argument& x, const std::vector<int>& factors, const UpsampleAttrs& attrs) {
  return upsample("upsample3d", 3, x, factors, attrs.dataFormat);
}

SDVariable tile(const Argument& x, const std::vector<std::int64_t>& repeats) {
  return build("tile", x, [&] {
    requireOneForEachAxis(x, repeats.size(), "counts");
    SDVariable tiled = identityOf(x);
    for (int axis = 0; axis < std::ssize(repeats); ++axis) {
      if (repeats[axis] != 1) tiled = repeated(tiled, axis, repeats[axis], false);
    }
    return tiled;
  });
}

SDVariable pad(const Argument& x, const std::vector<PadWidth>& widths, const PadAttrs& attrs) {
  return build("pad", x, [&] {
    requireOneForEachAxis(x, widths.size(), "widths");
    requireEnumerator("mode", attrs.mode, PadMode::Edge);
    SDVariable padded = x;
    for (int axis = 0; axis < std::ssize(widths); ++axis) {
      const auto [before, after] = widths[axis];
      SDVariables parts = {padded};
      if (before != 0) parts.insert(parts.begin(), margin(padded, axis, before, false, attrs));
      if (after != 0) parts.push_back(margin(padded, axis, after, true, attrs));
      if (parts.size() > 1) padded = concat(parts, axis);
    }
    return identityOf(padded);
  });
}

}  // namespace dodiff
