// Ops that take or place elements by Int32 or Int64 indices. A negative index counts from the end, and one
// out of range is an error. The ids of the segment ops and of oneHot are labels, so a negative one is an
// error.
#pragma once

#include <cstdint>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// NumPy's take: x with `axis` replaced by the axes of the indices. Repeated indices add their gradients.
SDVariable gather(const Companion& x, const Companion& indices, int axis = 0);

/// PyTorch's gather: each index picks along `axis` at its own place. The indices have x's rank and the
/// result's shape.
SDVariable gatherElements(const Argument& x, const Companion& indices, int axis = 0);

/// TensorFlow's GatherNd: the last axis of the indices, whose size must be known, holds places on x's first
/// axes.
SDVariable gatherNd(const Argument& x, const Companion& indices);

/// x with `updates` written or added where gather would read them from. Of repeated indices, the last write
/// wins.
SDVariable scatterUpdate(const Argument& x, const Companion& indices, const Companion& updates, int axis = 0);
SDVariable scatterAdd(const Argument& x, const Companion& indices, const Companion& updates, int axis = 0);

/// The same, with each element made the largest or the smallest of itself and its updates. Updates that tie
/// share the gradient, and in a tie x has none.
SDVariable scatterMax(const Argument& x, const Companion& indices, const Companion& updates, int axis = 0);
SDVariable scatterMin(const Argument& x, const Companion& indices, const Companion& updates, int axis = 0);

/// The same, with each element multiplied or divided by its updates in turn. Gradients are exact at zeros.
SDVariable scatterMul(const Argument& x, const Companion& indices, const Companion& updates, int axis = 0);
SDVariable scatterDiv(const Argument& x, const Companion& indices, const Companion& updates, int axis = 0);

/// Reduces the rows of x that have the same id, in any order, to `count` rows. A row that no id names is the
/// reduction of nothing, such as -inf for segmentMax, but 0 for segmentMean. Ties share their gradient.
SDVariable segmentSum(const Argument& x, const Companion& ids, std::int64_t count);
SDVariable segmentMean(const Argument& x, const Companion& ids, std::int64_t count);
SDVariable segmentMax(const Argument& x, const Companion& ids, std::int64_t count);
SDVariable segmentMin(const Argument& x, const Companion& ids, std::int64_t count);
SDVariable segmentProd(const Argument& x, const Companion& ids, std::int64_t count);

/// For each index, `depth` zeros with a 1 at that place, along a new last axis.
SDVariable oneHot(const Argument& indices, std::int64_t depth, DataType type = DataType::Float32);

/// Where searchSorted puts a value that equals some of the elements.
struct SearchAttrs {
  bool right = false;  // after them, not before
};

/// For each of `values`, the Int64 place at which it would go into the last axis of `sorted`. That must
/// ascend, with any NaN last. If it has more axes, the values have the same ones, and then a last of their
/// own.
SDVariable searchSorted(const Companion& sorted, const Companion& values, const SearchAttrs& attrs = {});

/// NumPy's interp: the line through the points (xs, ys), at each x. Beyond an end it keeps that end's value.
/// xs must ascend. ys may have more axes after its first, which then end the result's shape.
SDVariable interpolate(const Companion& x, const Companion& xs, const Companion& ys);

}  // namespace dodiff
