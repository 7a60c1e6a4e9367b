#include <algorithm>
#include <limits>

#include "onnx/ops/families.hpp"
#include "onnx/ops/sliding.hpp"
#include "ops/symbolic/images.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

enum class Kind { Maximum, Average, AverageWithPadding };

/// Where the windows lie. With Padding::Same, the axes have no pads of their own.
struct Pooling {
  std::vector<SlidingAxis> axes;
  Padding padding = Padding::Valid;
};

Pooling poolingOf(N n) {
  Pooling pooling{slidingOf(n)};
  for (int i = 0; i < std::ssize(pooling.axes); ++i) {
    const auto pads = automaticPads(n, pooling.axes[i], Size(n[0], i + 2));
    if (!pads) continue;
    const auto before = pads->first.integer();
    const auto after = pads->second.integer();
    if (!before || !after) {
      if (n.text("auto_pad") == "SAME_LOWER" || n.wantsOutput(1))
        fail("its auto_pad needs the sizes that are left open; give the shapes of the inputs");
      return {slidingOf(n), Padding::Same};
    }
    pooling.axes[i].pads = {*before, *after};
  }
  return pooling;
}

bool roundsUp(N n) { return n.flag("ceil_mode") && n.text("auto_pad", "NOTSET") == "NOTSET"; }

SDVariable pool(In x, const Pooling& windows, Kind kind, bool ceilMode) {
  Slid lists = listsOf(windows.axes);
  if (windows.padding == Padding::Same) lists.pads.clear();
  const PoolAttrs attrs{lists.strides, lists.dilations,  windows.padding,
                        lists.pads,    DataFormat::NCHW, kind == Kind::AverageWithPadding,
                        ceilMode};
  return symbolic::pooling(x, lists.window, attrs, kind == Kind::Maximum);
}

/// Where in x each maximum lies, counted through all of it.
SDVariable placesOfMaxima(N n, SDVariable x, In y, const Pooling& pooling) {
  SameDiff& sd = n.sameDiff();
  const int rank = rankOf(x);
  std::vector<int> order = axesBetween(0, rank);
  if (n.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  SDVariable places = permute(placesIn(sd, sizesOf(permute(x, order))), order);
  for (int axis = rank - 1; axis >= 2; --axis) {
    const SlidingAxis& along = pooling.axes[axis - 2];
    const SDVariable taps =
        windowPlaces(sd, Size(y, axis), along.window, along.stride, along.dilation) - along.pads.before;
    const SDVariable inside = clip(taps, 0, valueOf(sd, Size(x, axis)) - 1);
    x = where(withTrailingAxes(taps == inside, rank + 1 - axis), gather(x, inside, axis),
              -std::numeric_limits<double>::infinity());
    const SDVariable best = argmax(x, axis + 1, {.keepDims = true});
    places = squeeze(gatherElements(gather(places, inside, axis), best, axis + 1), axis + 1);
    x = max(x, axis + 1);
  }
  return places;
}

SDVariables maxPool(N n) {
  const SDVariable x = types::floating.has(n[0].dataType()) ? n[0] : cast(n[0], DataType::Float32);
  const Pooling pooling = poolingOf(n);
  const SDVariable y = pool(x, pooling, Kind::Maximum, roundsUp(n));
  return {as(y, n[0].dataType()), n.wantsOutput(1) ? placesOfMaxima(n, x, y, pooling) : SDVariable()};
}

SDVariable averagePool(N n) {
  return pool(n[0], poolingOf(n), n.flag("count_include_pad") ? Kind::AverageWithPadding : Kind::Average,
              roundsUp(n));
}

/// A sum is an average in which all cells count, even those that ceil_mode adds.
SDVariable lpPool(N n) {
  const double p = n.number("p", 2);
  Pooling pooling = poolingOf(n);
  double cells = 1;
  for (SlidingAxis& axis : pooling.axes) {
    cells *= axis.window;
    if (roundsUp(n)) axis.pads.after = roundedUpPad(axis.pads.after, axis.stride, axis.extent());
  }
  return pow(pool(pow(abs(n[0]), p), pooling, Kind::AverageWithPadding, false) * cells, 1 / p);
}

Axes spatialAxes(N n) { return axesBetween(2, rankOf(n[0])); }

SDVariable globalLpPool(N n) {
  const double p = n.number("p", 2);
  return pow(sum(pow(abs(n[0]), p), spatialAxes(n), {.keepDims = true}), 1 / p);
}

SDVariable maxUnpool(N n) {
  Sizes sizes = sizesOf(n[0], 0, 2);
  for (const SlidingAxis& axis : slidingOf(n)) {
    const Size count(n[0], static_cast<int>(sizes.size()));
    sizes.push_back((count - 1) * axis.stride + (axis.window - axis.pads.before - axis.pads.after));
  }
  if (n.hasInput(2)) {
    if (n.sizes(2).size() != sizes.size()) fail("its output_shape must have {} sizes", sizes.size());
    sizes = n.sizes(2);
  }
  const SDVariable zeros = broadcastToSizes(valueOf(n.sameDiff(), 0, n[0].dataType()), {productOf(sizes)});
  return reshapeTo(scatterUpdate(zeros, n[1], n[0]), sizes);
}

}  // namespace

Table onnxPooling() {
  return {
      {"MaxPool", maxPool, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
       "max_pool quantized_max_pool"},
      {"AveragePool", averagePool, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       "avg_pool"},
      {"LpPool", lpPool, "auto_pad ceil_mode dilations kernel_shape p pads strides"},
      {"GlobalMaxPool", [](N n) { return max(n[0], spatialAxes(n), {.keepDims = true}); }},
      {"GlobalAveragePool", [](N n) { return mean(n[0], spatialAxes(n), {.keepDims = true}); }},
      {"GlobalLpPool", globalLpPool, "p"},
      {"MaxUnpool", maxUnpool, "kernel_shape pads strides"},
  };
}

}  // namespace dodiff::detail::interchange
