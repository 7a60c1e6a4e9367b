#pragma once

#include <algorithm>
#include <cstdint>

#include "autodiff/batching.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/program/array_steps.hpp"

namespace dodiff::detail {

/// The shape of x gathered along an axis.
inline Shape gatheredShape(const Input& x, const Input& indices, int givenAxis) {
  indices.requireType(types::index);
  const int axis = x.axis(givenAxis);
  std::vector<std::int64_t> sizes = x.shape.toVector();
  sizes.insert(sizes.erase(sizes.begin() + axis), indices.shape.begin(), indices.shape.end());
  return sizes;
}

/// For an op whose first two arguments are x and the indices.
inline GatherStep gatherStepOf(const DifferentialFunction& op, const KernelRequest& request, int axis) {
  const auto& [type, shape] = request.inputs[0];
  const AxisSplit x(shape, axis);
  const NDArray* indices = request.constants[1];
  const bool areInRange =
      indices != nullptr && dispatch<types::index>(indices->dataType(), [&]<class Index>() {
        return std::ranges::all_of(indices->values<Index>(),
                                   [&](Index index) { return index >= 0 && index < x.length; });
      });
  return {type, x, request.inputs[1].shape.elementCount(), IndexReader(op, 1), areInRange};
}

/// Under vmap, the rows of all entries of x in one array, and each entry's indices as indices into that. For
/// x [n, outer, length, inner] and indices [n, picks]:
struct RowsOfEntries {
  /// x and the indices are the op's first two arguments. The axis is counted from 0.
  RowsOfEntries(const Batching& batching, int axis);

  SDVariable byEntry;  // [n, length, outer, inner]
  SDVariable rows;     // [n * length, outer, inner]
  SDVariable indices;  // [n, picks]
};

}  // namespace dodiff::detail
