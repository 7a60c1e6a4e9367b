// Operators that move elements.
#include <bitset>

#include "autodiff/build.hpp"
#include "tensorflow/ops/families.hpp"
#include "whole_numbers.hpp"

namespace dodiff::detail::interchange {
namespace {

int axisIn(N n, int index) { return toInt(n.constantInteger(index)); }

/// In the node's out_type.
SDVariable counted(N n, In x) {
  return as(x, n.has("out_type") ? tensorFlowType(n.integer("out_type")) : DataType::Int32);
}

SDVariable squeezed(N n) {
  const std::vector<int> axes = toInts(n.integers("squeeze_dims"));
  return withoutAxes(n[0], axes.empty() ? std::nullopt : std::optional(axes));
}

SDVariable joinedAlong(N n) {
  SDVariables parts = n.inputsFrom(0);
  const int axis = axisIn(n, n.inputCount() - 1);
  parts.pop_back();
  return concat(parts, axis);
}

SDVariable slice(N n) {
  const Sizes begins = n.sizes(1);
  const Sizes sizes = n.sizes(2);
  if (begins.size() != sizes.size()) fail("each slice needs a begin and a size");
  SDVariable x = n[0];
  for (int axis = 0; axis < std::ssize(sizes); ++axis)
    x = sliced(x, axis, begins[axis], sizes[axis].is(-1) ? Size(INT64_MAX) : begins[axis] + sizes[axis]);
  return x;
}

/// Python's x[...], with a bit for each index in each mask.
SDVariable indexed(N n) {
  const Sizes begins = n.sizes(1);
  const Sizes ends = n.sizes(2);
  const Integers steps = n.constantIntegers(3);
  if (ends.size() != begins.size() || steps.size() != begins.size() || steps.size() > 64)
    fail("each slice needs a begin, an end and a stride");
  const auto mask = [&](const std::string& name) { return std::bitset<64>(n.integer(name, 0)); };
  SDVariable x = n[0];
  int axis = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (mask("ellipsis_mask")[i]) {
      axis = rankOf(x) - static_cast<int>(steps.size() - i - 1 - (mask("new_axis_mask") >> (i + 1)).count());
    } else if (mask("new_axis_mask")[i]) {
      x = expandDims(x, axis++);
    } else if (mask("shrink_axis_mask")[i]) {
      x = gather(x, valueOf(n.sameDiff(), begins[i]), axis);
    } else {
      const Size far = steps[i] > 0 ? INT64_MAX : INT64_MIN;
      x = sliced(x, axis++, mask("begin_mask")[i] ? 0 - far : begins[i], mask("end_mask")[i] ? far : ends[i],
                 steps[i]);
    }
  }
  return x;
}

/// `widths` has a pair for each axis from `first` on.
SDVariable paddedFrom(SDVariable x, int first, const Sizes& widths, Margin margin = Margin::Constant,
                      In fill = {}) {
  for (std::size_t i = 0; i + 1 < widths.size(); i += 2)
    x = padded(x, first++, widths[i], widths[i + 1], margin, fill);
  return x;
}

SDVariable mirrored(N n) { return paddedFrom(n[0], 0, n.sizes(1), Margin::Reflect); }

SDVariable spaceToBatch(N n) {
  const Integers blocks = n.constantIntegers(1);
  SDVariable x = paddedFrom(n[0], 1, n.sizes(2));
  for (int axis = static_cast<int>(blocks.size()); axis >= 1; --axis) {
    const Sizes cells = {Size(x, axis) / blocks[axis - 1], blocks[axis - 1]};
    x = reshapeTo(x, joined(joined(sizesOf(x, 0, axis), cells), sizesOf(x, axis + 1)));
    x = mergeAxes(moveAxis(x, axis + 1, 0), 0, 2);
  }
  return x;
}

SDVariable batchToSpace(N n) {
  SDVariable x = n[0];
  int axis = 0;
  for (const std::int64_t block : n.constantIntegers(1)) {
    ++axis;
    x = mergeAxes(moveAxis(splitAxis(x, 0, {block, -1}), 0, axis + 1), axis, 2);
  }
  Sizes widths;
  for (const Size& crop : n.sizes(2)) widths.push_back(0 - crop);
  return paddedFrom(x, 1, widths);
}

SDVariable gathered(N n) { return gather(n[0], n[1], axisIn(n, 2)); }

SDVariable oneHotOf(N n) {
  const int rank = rankOf(n[0]) + 1;
  const int axis = normalizeAxis(n.axis("axis", -1), rank);
  return where(expandDims(as(n[0], DataType::Int64), axis) == countTo(n.sameDiff(), n.size(1), axis, rank),
               n[2], n[3]);
}

SDVariables splitEvenly(N n) {
  const int axis = axisIn(n, 0);
  return unstack(splitAxis(n[1], axis, {n.integer("num_split"), -1}), normalizeAxis(axis, rankOf(n[1])));
}

}  // namespace

Table tensorFlowShapes() {
  return {
      {"Identity", [](N n) { return n[0]; }, "", "identity"},
      {"PlaceholderWithDefault", [](N n) { return n[0]; }, "dtype shape"},
      {"NoOp", [](N n) { return valueOf(n.sameDiff(), 0); }},
      direct("StopGradient", stopGradient, "stop_gradient"),
      direct("ZerosLike", zerosLike),
      direct("OnesLike", onesLike),
      {"Shape", [](N n) { return counted(n, shapeOf(n[0])); }, "out_type", "shape_of"},
      {"Size", [](N n) { return counted(n, valueOf(n.sameDiff(), productOf(sizesOf(n[0])))); }, "out_type"},
      {"Reshape", [](N n) { return reshapeTo(n[0], n.sizes(1)); }, "", "reshape reshape_like"},
      {"Squeeze", squeezed, "squeeze_dims", "squeeze"},
      {"ExpandDims", [](N n) { return expandDims(n[0], axisIn(n, 1)); }, "", "expand_dims"},
      {"Transpose", [](N n) { return permute(n[0], toInts(n.constantIntegers(1))); }, "", "permute"},
      {"BroadcastTo", [](N n) { return broadcastToSizes(n[0], n.sizes(1)); }, "", "broadcast_to"},
      {"Fill", [](N n) { return broadcastToSizes(n[1], n.sizes(0)); }},
      {"Range", [](N n) { return progression(n[0], n[2], rangeLength(n, true)); }},
      {"Tile", [](N n) { return tiled(n[0], n.sizes(1)); }},
      {"ReverseV2", [](N n) { return reverse(n[0], toInts(n.constantIntegers(1))); }},
      {"Pack", [](N n) { return stackAlong(n.inputsFrom(0), n.axis("axis", 0)); }, "axis"},
      {"Unpack", [](N n) { return unstack(n[0], n.axis("axis", 0)); }, "axis num"},
      {"ConcatV2", joinedAlong, "", "concat"},
      {"Split", splitEvenly, "num_split"},
      {"SplitV", [](N n) { return splitInto(n[0], n.sizes(1), axisIn(n, 2)); }, "num_split", "split"},
      {"Slice", slice},
      {"StridedSlice", indexed, "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
       "strided_slice"},
      {"Pad", [](N n) { return paddedFrom(n[0], 0, n.sizes(1)); }},
      {"PadV2", [](N n) { return paddedFrom(n[0], 0, n.sizes(1), Margin::Constant, n[2]); }},
      {"MirrorPad", mirrored, "mode=REFLECT"},
      {"SpaceToBatchND", spaceToBatch},
      {"BatchToSpaceND", batchToSpace},
      {"GatherV2", gathered, "batch_dims=0", "gather"},
      {"OneHot", oneHotOf, "axis"},
      refusedForItsShape("Where"),
      refusedForItsShape("Unique"),
  };
}

}  // namespace dodiff::detail::interchange
