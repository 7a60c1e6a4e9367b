// Sampling images at the points of a grid. Each point reads a few pixels by one gather, and adds them up by
// weights that depend on its coordinates.

#include <limits>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/attributes.hpp"
#include "autodiff/rule_ops.hpp"
#include "image/layout.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {
namespace detail::symbolic {
namespace {

/// Folds a place back between two mirrors.
SDVariable reflected(In place, In low, In high) {
  const SDVariable period = 2 * (high - low);
  const SDVariable phase = mod(place - low, where(period == 0, 1, period));
  return where(period == 0, low, low + minimum(phase, period - phase));
}

/// The pixels that each point reads, and their weights: both [batch, points, taps].
struct Taps {
  SDVariable places, weights;
};

Taps tapsAlong(In coordinate, const Size& size, const GridAttrs& attrs) {
  SameDiff& sd = coordinate.sameDiff();
  const SDVariable last = valueOf(sd, size, coordinate.dataType()) - 1;
  const double margin = attrs.alignCorners ? 0 : 0.5;
  const auto inside = [&](In place) {
    const bool reflects = attrs.padding == GridPadding::Reflection;
    return clip(reflects ? reflected(place, 0 * last - margin, last + margin) : place, 0, last);
  };
  const Blend blend{attrs.mode == Interpolation::Cubic ? std::optional(-0.75) : std::nullopt};

  SDVariable centre = (coordinate + 1) / 2 * (last + 2 * margin) - margin;
  if (attrs.padding != GridPadding::Zeros && !blend.a) centre = inside(centre);
  if (attrs.padding == GridPadding::Border && blend.a) centre = clip(centre, -2, last + 2);
  Taps taps{round(centre), onesLike(centre)};
  if (attrs.mode != Interpolation::Nearest) {
    const SDVariable offsets =
        cast(countTo(sd, 2 * blend.radius()) - (blend.radius() - 1), centre.dataType());
    const SDVariable whole = floor(centre);
    taps.places = whole + offsets;
    const SDVariable distance = offsets - (centre - whole);  // far away, the places round to one number
    // The linear weights are written so that their slopes hold on a pixel too.
    taps.weights = blend.a ? blend.weightAt(distance) : where(distance > 0, 1 - distance, 1 + distance);
  }
  const SDVariable places = inside(taps.places);
  const bool zerosOutside = attrs.padding == GridPadding::Zeros;
  // A point that is nowhere gives NaN. One that is infinitely far lies outside.
  const SDVariable isLost = zerosOutside ? isNaN(centre) : logicalOr(isNaN(centre), isNaN(places));
  return {cast(places, DataType::Int64),
          where(isLost, std::numeric_limits<double>::quiet_NaN(),
                zerosOutside ? where(places == taps.places, taps.weights, 0) : taps.weights)};
}

SDVariable sampled(In x, In grid, const GridAttrs& attrs) {
  SameDiff& sd = x.sameDiff();
  const int rank = spatialRankOf(x);
  const SDVariable points = requireShapeOf(
      grid, likeSizes(sd, joined(joined({Size(x, 0)}, sizesOf(grid, 1, rank + 1)), {rank})), "grid");
  const SDVariables coordinates = split(mergeAxes(points, 1, rank), std::vector<std::int64_t>(rank, 1), 2);
  Taps all{withTrailingAxes(entryNumbers(x, 0), 3), withTrailingAxes(scalarLike(grid, 1), 3)};
  for (int axis = 0; axis < rank; ++axis) {
    const Size size(x, axis + 1);
    const Taps next = tapsAlong(coordinates[rank - 1 - axis], size, attrs);
    all = {mergeAxes(expandDims(all.places, 3) * valueOf(sd, size) + expandDims(next.places, 2), 2, 2),
           mergeAxes(expandDims(all.weights, 3) * expandDims(next.weights, 2), 2, 2)};
  }
  const SDVariable cells = gather(mergeAxes(x, 0, rank + 1), all.places);
  const SDVariable weights =
      expandDims(as(all.weights, types::floating.has(x.dataType()) ? x.dataType() : grid.dataType()), 3);
  // A pixel of weight 0 does not count, whatever it holds.
  const SDVariable y = !types::floating.has(x.dataType())
                           ? squeeze(where(weights > 0, cells, 0), 2)
                           : sum(weights * where(logicalOr(weights != 0, isFinite(cells)), cells, 0), 2);
  return reshapeTo(y, joined(sizesOf(points, 0, rank + 1), {Size(x, -1)}));
}

}  // namespace

SDVariable affineGridOf(In transforms, const Sizes& sizes, bool alignCorners) {
  SameDiff& sd = transforms.sameDiff();
  const auto rank = static_cast<int>(sizes.size());
  const Input given(transforms);
  given.requireType(types::floating);
  if (rank == 0) fail("a grid needs at least one size");
  given.requireShape({unknownSize, rank, rank + 1});
  SDVariables columns;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const SDVariable twice = 2 * cast(countTo(sd, sizes[axis], axis, rank), given.dataType);
    const SDVariable count = valueOf(sd, sizes[axis], given.dataType);
    columns.push_back(
        broadcastToSizes((twice - (count - 1)) / (alignCorners ? maximum(count - 1, 1) : count), sizes));
  }
  columns.push_back(onesLike(columns.front()));
  const SDVariable points = matmul(mergeAxes(stackAlong(columns, -1), 0, rank), matrixTranspose(transforms));
  return reshapeTo(points, joined(joined({Size(transforms, 0)}, sizes), {rank}));
}

}  // namespace detail::symbolic

using namespace detail;
using namespace symbolic;

SDVariable gridSample(const Argument& x, const Companion& grid, const GridAttrs& attrs) {
  return buildOn<2>("gridSample", {x, grid}, [&](In images, In points) {
    requireEnumerator("Interpolation", attrs.mode, Interpolation::Cubic);
    requireEnumerator("GridPadding", attrs.padding, GridPadding::Reflection);
    if (attrs.mode != Interpolation::Nearest) Input(images).requireType(types::floating);
    Input(points, "grid").requireType(types::floating);
    Input(points, "grid").requireRank(spatialRankOf(images) + 2);
    const Input given(images);
    for (int axis = 1; axis < given.shape.rank(); ++axis) {
      if (given.shape[axis] == 0 && axis != channelAxisOf(given, attrs.dataFormat) &&
          points.shape().elementCount() != 0)
        fail("{} has shape {}, so it has no pixels to sample", given, given.shape);
    }
    return withChannelsLast(images, attrs.dataFormat, [&](In last) { return sampled(last, points, attrs); });
  });
}

SDVariable affineGrid(const Argument& transforms, const std::vector<std::int64_t>& sizes, bool alignCorners) {
  return build("affineGrid", transforms,
               [&] { return affineGridOf(transforms, {sizes.begin(), sizes.end()}, alignCorners); });
}

}  // namespace dodiff
