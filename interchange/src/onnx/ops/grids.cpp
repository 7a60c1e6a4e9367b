// Sampling images at the points of a grid, whose coordinates run from -1 to 1, the last axis first.
#include "autodiff/rule_ops.hpp"
#include "interpolation.hpp"
#include "onnx/ops/families.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

/// Folds a place back between two mirrors.
SDVariable reflected(In place, In low, In high) {
  const SDVariable period = 2 * (high - low);
  const SDVariable phase = mod(place - low, where(period == 0, 1, period));
  return where(period == 0, low, low + minimum(phase, period - phase));
}

/// The elements along one axis that each point reads, and their weights: both [batch, points, taps].
struct Taps {
  SDVariable places, weights;
};

Taps tapsAlong(N n, In coordinate, const Size& size) {
  SameDiff& sd = n.sameDiff();
  const std::string_view mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  const SDVariable last = valueOf(sd, size, coordinate.dataType()) - 1;
  const double margin = n.flag("align_corners") ? 0 : 0.5;
  const auto inside = [&](In place) {
    return clip(padding == "reflection" ? reflected(place, 0 * last - margin, last + margin) : place, 0,
                last);
  };
  const Interpolation kind{mode.ends_with("cubic") ? std::optional(-0.75) : std::nullopt};

  SDVariable centre = (coordinate + 1) / 2 * (last + 2 * margin) - margin;
  if (padding != "zeros" && !kind.a) centre = inside(centre);
  Taps taps{round(centre), onesLike(centre)};
  if (mode != "nearest") {
    taps.places =
        floor(centre) + cast(countTo(sd, 2 * kind.radius()) - (kind.radius() - 1), centre.dataType());
    // The linear weights are written so that their slopes hold on an element too.
    const SDVariable distance = taps.places - centre;
    taps.weights = kind.a ? kind.weightAt(distance) : where(distance > 0, 1 - distance, 1 + distance);
  }
  const SDVariable places = inside(taps.places);
  return {cast(places, DataType::Int64),
          padding == "zeros" ? where(places == taps.places, taps.weights, 0) : taps.weights};
}

SDVariable gridSample(N n) {
  SameDiff& sd = n.sameDiff();
  const SDVariable x = n[0];
  const int rank = rankOf(x) - 2;
  if (rank < 1 || rankOf(n[1]) != rank + 2)
    fail("its grid has shape {}, which does not suit {}", n[1].shape(), x.shape());
  const SDVariables coordinates = split(mergeAxes(n[1], 1, rank + 1), Integers(rank, 1), 2);

  Taps all{countTo(sd, Size(x, 0), 0, 3), valueOf(sd, 1, n[1].dataType())};
  all.weights = withTrailingAxes(all.weights, 3);
  for (int axis = 0; axis < rank; ++axis) {
    const Size size(x, axis + 2);
    const Taps next = tapsAlong(n, coordinates[rank - 1 - axis], size);
    all = {mergeAxes(expandDims(all.places, 3) * valueOf(sd, size) + expandDims(next.places, 2), 2, 4),
           mergeAxes(expandDims(all.weights, 3) * expandDims(next.weights, 2), 2, 4)};
  }
  const SDVariable cells = gather(mergeAxes(moveAxis(x, 1, -1), 0, rank + 1), all.places);
  const SDVariable y = sum(as(cells, all.weights.dataType()) * expandDims(all.weights, 3), 2);
  return reshapeTo(moveAxis(as(y, x.dataType()), 2, 1), joined(sizesOf(x, 0, 2), sizesOf(n[1], 1, rank + 1)));
}

SDVariable affineGrid(N n) {
  SameDiff& sd = n.sameDiff();
  const DataType type = n[0].dataType();
  const Sizes all = n.sizes(1);
  if (all.size() != 4 && all.size() != 5) fail("its size has {} entries, but must have 4 or 5", all.size());
  const Sizes sizes(all.begin() + 2, all.end());
  const auto rank = static_cast<int>(sizes.size());
  SDVariables columns;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const SDVariable twice = 2 * cast(countTo(sd, sizes[axis], axis, rank), type);
    const SDVariable count = valueOf(sd, sizes[axis], type);
    columns.push_back(broadcastToSizes(
        (n.flag("align_corners") ? twice / maximum(count - 1, 1) : (twice + 1) / count) - 1, sizes));
  }
  columns.push_back(onesLike(columns.front()));
  const SDVariable points = matmul(mergeAxes(stackAlong(columns, -1), 0, rank), matrixTranspose(n[0]));
  return reshapeTo(points, joined(joined({Size(n[0], 0)}, sizes), {rank}));
}

}  // namespace

Table onnxGrids() {
  return {
      {"GridSample", gridSample, "align_corners mode padding_mode"},
      {"AffineGrid", affineGrid, "align_corners"},
  };
}

}  // namespace dodiff::detail::interchange
