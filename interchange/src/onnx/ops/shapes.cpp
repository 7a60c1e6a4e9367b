// Operators that keep all the elements, and change the shape.
#include "autodiff/attributes.hpp"
#include "autodiff/rule_ops.hpp"
#include "onnx/ops/families.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariable shape(N n) {
  if (!n.has("start") && !n.has("end")) return shapeOf(n[0]);
  return stridedSlice(shapeOf(n[0]), 0, {n.integer("start", 0), n.integer("end", INT64_MAX)});
}

SDVariable reshapedBy(N n) {
  const Integers given = n.integers("shape");
  Sizes sizes = n.has("shape") ? Sizes(given.begin(), given.end()) : n.sizes(1);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    Size& size = sizes[axis];
    // Without a subtraction, an open size is 0 only for an empty array.
    const bool mayBeZero = size.is(0) || (!size.number() && size.mayBeNegative() && axis < rankOf(n[0]));
    if (mayBeZero && !n.flag("allowzero")) size = choose(equals(size, 0), Size(n[0], axis), size);
  }
  return reshapeTo(n[0], sizes);
}

SDVariable flattened(N n) {
  const int rank = rankOf(n[0]);
  const int axis = n.axis("axis", 1) == rank ? rank : normalizeAxis(n.axis("axis", 1), rank);
  return mergeAxes(mergeAxes(n[0], axis, rank - axis), 0, axis);
}

SDVariable squeezed(N n) {
  return withoutAxes(
      n[0], n.has("axes") || n.hasInput(1) ? std::optional(toInts(n.integersFrom("axes", 1))) : std::nullopt);
}

SDVariable unsqueezed(N n) {
  SDVariable x = n[0];
  const std::vector<int> given = toInts(n.integersFrom("axes", 1));
  const int rank = rankOf(x) + static_cast<int>(given.size());
  for (const int axis : otherAxes(otherAxes(normalizeAxes(given, rank), rank), rank)) x = expandDims(x, axis);
  return x;
}

/// Unlike broadcastTo, it lets a size of 1 stand for x's own.
SDVariable expanded(N n) {
  Sizes sizes = n.sizes(1);
  const int rank = rankOf(n[0]);
  if (std::ssize(sizes) < rank) sizes = joined(Sizes(rank - sizes.size(), 1), sizes);
  for (int axis = -rank; axis < 0; ++axis) {
    Size& size = sizes[std::ssize(sizes) + axis];
    if (const Size own(n[0], axis); !own.is(1)) size = choose(equals(size, 1), own, size);
  }
  return broadcastToSizes(n[0], sizes);
}

BlockAttrs blocksOf(N n) { return {DataFormat::NCHW, n.choice("mode", {"DCR", "CRD"}) == "CRD"}; }

}  // namespace

Table onnxShapes() {
  return {
      {"Identity", [](N n) { return n[0]; }, "", "identity stop_gradient"},
      {"Shape", shape, "start end", "shape_of"},
      {"Size", [](N n) { return valueOf(n.sameDiff(), productOf(sizesOf(n[0]))); }},
      {"Reshape", reshapedBy, "shape allowzero", "reshape reshape_like"},
      {"Flatten", flattened, "axis"},
      {"Squeeze", squeezed, "axes", "squeeze"},
      {"Unsqueeze", unsqueezed, "axes", "expand_dims"},
      {"Transpose",
       [](N n) { return n.has("perm") ? permute(n[0], toInts(n.integers("perm"))) : transpose(n[0]); },
       "perm", "permute"},
      {"Expand", expanded, "", "broadcast_to"},
      {"Tile", [](N n) { return tiled(n[0], n.sizes(1)); }},
      {"DepthToSpace", [](N n) { return depthToSpace(n[0], n.axis("blocksize"), blocksOf(n)); },
       "blocksize mode"},
      {"SpaceToDepth", [](N n) { return spaceToDepth(n[0], n.axis("blocksize"), blocksOf(n)); },
       "blocksize mode"},
  };
}

}  // namespace dodiff::detail::interchange
