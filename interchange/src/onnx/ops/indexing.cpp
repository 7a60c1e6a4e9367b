#include "autodiff/rule_ops.hpp"
#include "onnx/ops/families.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

/// Along x's first axis.
SDVariable scattered(N n, In x, In rows, In updates) {
  const std::string reduction = n.text("reduction", "none");
  if (reduction == "add") return scatterAdd(x, rows, updates);
  if (reduction == "mul") return scatterMul(x, rows, updates);
  if (reduction == "max") return scatterMax(x, rows, updates);
  if (reduction == "min") return scatterMin(x, rows, updates);
  return scatterUpdate(x, rows, updates);
}

SDVariable scatterElements(N n) {
  const SDVariable places = gatherElements(placesIn(n.sameDiff(), sizesOf(n[0])), n[1], n.axis("axis", 0));
  return reshapeLike(scattered(n, reshape(n[0], {-1}), places, n[2]), n[0]);
}

SDVariable scatterNd(N n) {
  const std::int64_t given = n[1].shape()[-1];
  if (given < 0 || given > rankOf(n[0]))
    fail("its indices have shape {}, whose last size must be known, and at most {}", n[1].shape(),
         rankOf(n[0]));
  const int depth = static_cast<int>(given);
  const SDVariable rows = gatherNd(placesIn(n.sameDiff(), sizesOf(n[0], 0, depth)), n[1]);
  return reshapeLike(scattered(n, mergeAxes(n[0], 0, depth), rows, n[2]), n[0]);
}

SDVariable gatherBatches(N n) {
  const SDVariable indices = as(n[1], DataType::Int64);
  const int rank = rankOf(indices);
  const int batchRank = n.axis("batch_dims", 0);
  if (batchRank < 0 || batchRank >= rank)
    fail("batch_dims is {}, but its indices have rank {}", batchRank, rank);
  if (batchRank == 0) return gatherNd(n[0], indices);
  SDVariables columns;
  for (int axis = 0; axis < batchRank; ++axis) {
    const SDVariable places = countTo(n.sameDiff(), Size(indices, axis), axis, rank);
    columns.push_back(broadcastToSizes(places, joined(sizesOf(indices, 0, rank - 1), {1})));
  }
  columns.push_back(indices);
  return gatherNd(n[0], concat(columns, -1));
}

/// An index out of range is no error here.
SDVariable oneHotOf(N n) {
  const Size depth = Size::apply("trunc", {n.size(1)});
  const int rank = rankOf(n[0]) + 1;
  const int axis = normalizeAxis(n.axis("axis", -1), rank);
  SDVariable indices = expandDims(as(n[0], DataType::Int64), axis);
  if (n.version() >= 11) indices = where(indices < 0, indices + valueOf(n.sameDiff(), depth), indices);
  const SDVariables values = split(n.setting(2), {1, 1});
  return where(indices == countTo(n.sameDiff(), depth, axis, rank), values[1], values[0]);
}

SDVariable reversedSequences(N n) {
  return reverseSequence(n[0], as(n[1], DataType::Int64), n.axis("time_axis", 0), n.axis("batch_axis", 1));
}

SDVariable writtenToCache(N n) {
  SameDiff& sd = n.sameDiff();
  const SDVariable cache = n[0];
  const int rank = rankOf(cache);
  const int axis = normalizeAxis(n.axis("axis", -2), rank);
  SDVariable steps = countTo(sd, Size(n[1], axis), axis, rank);
  if (n.hasInput(2)) steps += alongAxis(n[2], 0, rank);
  if (n.choice("mode", {"linear", "circular"}) == "circular")
    steps = mod(steps, valueOf(sd, Size(cache, axis)));
  const SDVariable places = gatherElements(placesIn(sd, sizesOf(cache)), broadcastTo(steps, n[1]), axis);
  return reshapeLike(scatterUpdate(reshape(cache, {-1}), places, n[1]), cache);
}

}  // namespace

Table onnxIndexing() {
  return {
      {"Gather", [](N n) { return gather(n[0], n[1], n.axis("axis", 0)); }, "axis", "gather"},
      {"GatherElements", [](N n) { return gatherElements(n[0], n[1], n.axis("axis", 0)); }, "axis"},
      {"GatherND", gatherBatches, "batch_dims"},
      {"Scatter", scatterElements, "axis"},
      {"ScatterElements", scatterElements, "axis reduction=none|add|mul|max|min"},
      {"ScatterND", scatterNd, "reduction=none|add|mul|max|min",
       "scatter_add scatter_update scatter_max scatter_min"},
      {"TensorScatter", writtenToCache, "axis mode"},
      {"OneHot", oneHotOf, "axis"},
      {"ReverseSequence", reversedSequences, "batch_axis time_axis"},
      refusedForItsShape("NonZero"),
      refusedForItsShape("Compress"),
      refusedForItsShape("Unique"),
      refusedForItsShape("NonMaxSuppression"),
  };
}

}  // namespace dodiff::detail::interchange
