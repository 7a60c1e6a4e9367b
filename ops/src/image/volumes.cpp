// Windows over any number of spatial axes. Three or more are made of two: the first axis joins the batch. In
// a convolution its taps join the channels, and in pooling it is pooled last, on its own.

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/attributes.hpp"
#include "image/layout.hpp"

namespace dodiff {
namespace detail::symbolic {
namespace {

template <class T>
std::vector<T> allButFirst(const std::vector<T>& list) {
  return list.empty() ? list : std::vector(list.begin() + 1, list.end());
}

/// The same options, with an entry for each axis in each list. With Padding::Same there are no pads.
template <class Attrs>
Attrs spelledOut(Attrs attrs, int rank) {
  requireEnumerator("Padding", attrs.padding, Padding::Same);
  attrs.strides = forEachAxis("strides", attrs.strides, rank);
  attrs.dilations = forEachAxis("dilations", attrs.dilations, rank);
  attrs.dataFormat = DataFormat::NHWC;
  if (attrs.padding == Padding::Same) {
    if (!attrs.pads.empty()) fail("give either Padding::Same or pads, not both");
    return attrs;
  }
  if (attrs.pads.size() > 1 && std::ssize(attrs.pads) != rank)
    fail("pads has {} entries for {} spatial axes", attrs.pads.size(), rank);
  attrs.pads.resize(rank, attrs.pads.empty() ? PadWidth{0, 0} : attrs.pads.front());
  for (const auto [before, after] : attrs.pads) {
    if (std::min(toInt(before), toInt(after)) < 0) fail("pads must be two widths of 0 or more for each axis");
  }
  return attrs;
}

template <class Attrs>
Attrs ofLaterAxes(Attrs attrs) {
  attrs.strides = allButFirst(attrs.strides);
  attrs.dilations = allButFirst(attrs.dilations);
  attrs.pads = allButFirst(attrs.pads);
  return attrs;
}

/// How windows lie along spatial axis `index` of an x with its channels last.
struct AxisOfWindows {
  template <class Attrs>
  AxisOfWindows(In x, int index, const Size& taps, const Attrs& attrs) {
    const int stride = attrs.strides[index];
    const Size length(x, index + 1);
    const Size extent = (taps - 1) * attrs.dilations[index] + 1;
    if (attrs.padding == Padding::Same) {
      const Size total = samePadding(length, extent, stride);
      before = roundedDown(total / 2);
      after = total - before;
      count = roundedUp(length / stride);
      return;
    }
    before = attrs.pads[index].before;
    after = attrs.pads[index].after;
    const Size room = length + before + after - extent;
    if (room.number().value_or(0) < 0) {
      fail(
          "a window that spans {} cells does not fit in the {} of spatial axis {}; pad it, or use a smaller "
          "window",
          extent.number().value_or(0), x.shape()[index + 1], index);
    }
    // If that shows only when the graph is fed, a count of -1 is an error then.
    count = choose(isBelow(room, 0), -1, roundedDown(room / stride) + 1);
  }

  Size before = 0, after = 0, count = 0;
};

/// While an error can speak of the user's own axes.
template <class Attrs>
void requireFit(In x, int index, const Size& taps, const Attrs& attrs) {
  [[maybe_unused]] const AxisOfWindows checked(x, index, taps, attrs);
}

/// The way back from mergeAxes(x, 0, 2), for what has been made of that.
SDVariable unmerged(In merged, const Size& batch, const Size& depth) {
  return reshapeTo(merged, joined({batch, depth}, sizesOf(merged, 1)));
}

/// From [taps, window..., channels, others] to [window..., taps * channels, others].
SDVariable withTapsAsChannels(In filter) { return mergeAxes(moveAxis(filter, 0, -3), -3, 2); }

SDVariable convolvedVolumes(In x, In filter, const ConvAttrs& attrs) {
  for (int axis = 1; axis < spatialRankOf(x); ++axis) requireFit(x, axis, Size(filter, axis), attrs);
  const Size taps(filter, 0);
  const auto [before, after, count] = AxisOfWindows(x, 0, taps, attrs);
  const SDVariable places = windowPlaces(x.sameDiff(), count, taps, attrs.strides[0], attrs.dilations[0]);
  const SDVariable planes = splitAxis(gather(padded(x, 1, before, after), places, 1), -1, {attrs.groups, -1});
  const SDVariable images = mergeAxes(mergeAxes(moveAxis(planes, 2, -2), -3, 3), 0, 2);
  return unmerged(convolution(images, withTapsAsChannels(filter), ofLaterAxes(attrs)), Size(x, 0), count);
}

SDVariable spreadVolumes(In x, In filter, const ConvTransposeAttrs& attrs) {
  const int stride = attrs.strides[0];
  const int extra = attrs.outputPadding[0];
  const bool isSame = attrs.padding == Padding::Same;
  if (extra >= (isSame ? 1 : stride))
    fail("outputPadding is {}, but must be less than the stride, and 0 with Padding::Same", extra);
  if (x.shape()[1] == 0) fail("x has no cells along spatial axis 0");
  ConvTransposeAttrs later = ofLaterAxes(attrs);
  later.outputPadding = allButFirst(attrs.outputPadding);
  const SDVariable images = transposedConvolution(mergeAxes(x, 0, 2), withTapsAsChannels(filter), later);

  SameDiff& sd = x.sameDiff();
  const Size taps(filter, 0);
  const Size count(x, 1);
  const Sizes plane = sizesOf(images, 1, rankOf(images) - 1);
  const Sizes byTap = joined(joined({Size(x, 0), count}, plane), {attrs.groups, taps, Size(filter, -2)});
  const SDVariable planes = mergeAxes(moveAxis(reshapeTo(images, byTap), -2, 2), -2, 2);
  const Size extent = (taps - 1) * attrs.dilations[0] + 1;
  const Size depth = (count - 1) * stride + extent;
  const SDVariable zeros =
      broadcastToSizes(scalarLike(x, 0), joined({Size(x, 0), depth}, sizesOf(planes, 3)));
  const SDVariable whole =
      scatterAdd(zeros, windowPlaces(sd, count, taps, stride, attrs.dilations[0]), planes, 1);
  if (!isSame) return padded(whole, 1, -attrs.pads[0].before, extra - attrs.pads[0].after);
  const Size cut = roundedDown(most(extent - stride, 0) / 2);
  return padded(whole, 1, 0 - cut, cut + stride - extent);
}

/// The first of equal maxima is the first in its plane, and in the first plane that has one.
SDVariable pooledVolumes(In x, const std::vector<int>& window, const PoolAttrs& attrs, bool maximum) {
  for (int axis = 0; axis < spatialRankOf(x) && !attrs.ceilMode; ++axis)
    requireFit(x, axis, window[axis], attrs);
  const SDVariable planes = unmerged(
      pooling(mergeAxes(x, 0, 2), allButFirst(window), ofLaterAxes(attrs), maximum), Size(x, 0), Size(x, 1));
  PoolAttrs down = attrs;
  down.strides = {attrs.strides[0], 1};
  down.dilations = {attrs.dilations[0], 1};
  if (!attrs.pads.empty()) down.pads = {attrs.pads[0], {0, 0}};
  const SDVariable y = pooling(mergeAxes(planes, 2, rankOf(x) - 3), {window[0], 1}, down, maximum);
  return reshapeTo(y, joined(sizesOf(y, 0, 2), sizesOf(planes, 2)));
}

SDVariable patchesOf(SDVariable x, const std::vector<int>& window, const PatchAttrs& attrs) {
  SameDiff& sd = x.sameDiff();
  const auto rank = static_cast<int>(window.size());
  SDVariable places = valueOf(sd, 0);  // [windows..., cells...]
  bool isPointwise = true;
  for (int i = 0; i < rank; ++i) {
    const auto [before, after, count] = AxisOfWindows(x, i, window[i], attrs);
    x = padded(x, i + 1, before, after);
    places = places * valueOf(sd, Size(x, i + 1)) + countTo(sd, count, i, 2 * rank) * attrs.strides[i] +
             countTo(sd, window[i], rank + i, 2 * rank) * attrs.dilations[i];
    isPointwise = isPointwise && window[i] == 1 && attrs.strides[i] == 1;
  }
  return isPointwise ? expandDims(x, -2) : gather(mergeAxes(x, 1, rank), mergeAxes(places, rank, rank), 1);
}

template <class Attrs, class Function>
SDVariable inVolumes(std::string_view name, const Companion& x, const Companion& filter, const Attrs& attrs,
                     Function function) {
  return buildOn<2>(name, {x, filter}, [&](In volumes, In weights) {
    Input(volumes).requireRank(5);
    return function(volumes, weights, attrs);
  });
}

SDVariable pool3d(std::string_view name, const Argument& x, const std::vector<int>& window,
                  const PoolAttrs& attrs, bool maximum) {
  return build(name, x, [&] {
    Input(x).requireRank(5);
    return pooling(x, window, attrs, maximum);
  });
}

}  // namespace

SDVariable convolution(In x, In filter, const ConvAttrs& attrs) {
  const int rank = spatialRankOf(x);
  if (rank <= 2) return (rank == 1 ? conv1d : conv2d)(x, filter, attrs);
  checkConvolved(Input(x), Input(filter, "filter"), rank, attrs.groups, attrs.dataFormat, false);
  return withChannelsLast(x, attrs.dataFormat,
                          [&](In last) { return convolvedVolumes(last, filter, spelledOut(attrs, rank)); });
}

SDVariable transposedConvolution(In x, In filter, const ConvTransposeAttrs& attrs) {
  const int rank = spatialRankOf(x);
  if (rank <= 2) return (rank == 1 ? convTranspose1d : convTranspose2d)(x, filter, attrs);
  checkConvolved(Input(x), Input(filter, "filter"), rank, attrs.groups, attrs.dataFormat, true);
  ConvTransposeAttrs each = spelledOut(attrs, rank);
  each.outputPadding = forEachAxis("outputPadding", attrs.outputPadding, rank, 0);
  return withChannelsLast(x, attrs.dataFormat, [&](In last) { return spreadVolumes(last, filter, each); });
}

SDVariable pooling(In x, const std::vector<int>& window, const PoolAttrs& attrs, bool maximum) {
  const int rank = spatialRankOf(x);
  const std::vector<int> sizes = forEachAxis("the window", window, rank);
  if (rank == 1) return (maximum ? maxPool1d : avgPool1d)(x, sizes[0], attrs);
  if (rank == 2) return (maximum ? maxPool2d : avgPool2d)(x, sizes, attrs);
  Input(x).requireType(types::floating);
  PoolAttrs given = attrs;
  if (given.strides.empty()) given.strides = sizes;
  return withChannelsLast(x, attrs.dataFormat, [&](In last) {
    return pooledVolumes(last, sizes, spelledOut(given, rank), maximum);
  });
}

}  // namespace detail::symbolic

using namespace detail;
using namespace symbolic;

SDVariable conv3d(const Companion& x, const Companion& filter, const ConvAttrs& attrs) {
  return inVolumes("conv3d", x, filter, attrs, convolution);
}

SDVariable convTranspose3d(const Companion& x, const Companion& filter, const ConvTransposeAttrs& attrs) {
  return inVolumes("convTranspose3d", x, filter, attrs, transposedConvolution);
}

SDVariable maxPool3d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs) {
  return pool3d("maxPool3d", x, window, attrs, true);
}

SDVariable avgPool3d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs) {
  return pool3d("avgPool3d", x, window, attrs, false);
}

SDVariable imagePatches(const Argument& x, const std::vector<int>& window, const PatchAttrs& attrs) {
  return build("imagePatches", x, [&] {
    const int rank = spatialRankOf(x);
    const SDVariable patches = withChannelsLast(x, attrs.dataFormat, [&](In last) {
      return patchesOf(last, forEachAxis("the window", window, rank), spelledOut(attrs, rank));
    });
    return attrs.dataFormat == DataFormat::NHWC ? patches : moveAxis(patches, -1, 2);
  });
}

}  // namespace dodiff
