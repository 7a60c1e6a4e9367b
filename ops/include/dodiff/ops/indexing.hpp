// Ops that take or place elements by Int32 or Int64 indices. A negative index counts from the end, and one
// out of range is an error. The ids of the segment ops and of oneHot are labels, so a negative one is an
// error.
#pragma once

#include <cstdint>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// NumPy's take: x with `axis` replaced by the axes of the indices. Repeated indices add their gradients.
SDVariable gather(const Argument& x, const SDVariable& indices, int axis = 0);

/// PyTorch's gather: each index picks along `axis` at its own place. The indices have x's rank and the
/// result's shape.
SDVariable gatherElements(const Argument& x, const SDVariable& indices, int axis = 0);

/// TensorFlow's GatherNd: the last axis of the indices, whose size must be known, holds places on x's first
/// axes.
SDVariable gatherNd(const Argument& x, const SDVariable& indices);

/// x with `updates` written or added where gather would read them from. Of repeated indices, the last write
/// wins.
SDVariable scatterUpdate(const Argument& x, const SDVariable& indices, const SDVariable& updates,
                         int axis = 0);
SDVariable scatterAdd(const Argument& x, const SDVariable& indices, const SDVariable& updates, int axis = 0);

/// Reduces the rows of x that have the same id, in any order, to `count` rows. A row that no id names is 0,
/// or for segmentMax the lowest value, -inf if there is one. Ties for a maximum share its gradient.
SDVariable segmentSum(const Argument& x, const SDVariable& ids, std::int64_t count);
SDVariable segmentMean(const Argument& x, const SDVariable& ids, std::int64_t count);
SDVariable segmentMax(const Argument& x, const SDVariable& ids, std::int64_t count);

/// For each index, `depth` zeros with a 1 at that place, along a new last axis.
SDVariable oneHot(const Argument& indices, std::int64_t depth, DataType type = DataType::Float32);

}  // namespace dodiff
