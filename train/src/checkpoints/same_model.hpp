// Whether a checkpoint's graph computes the same loss as the graph that is to go on from it. They may be
// spelled differently, as by another release, so unless they are evidently the same, both are computed.
#pragma once

#include <functional>
#include <vector>

#include "io/saved_model.hpp"

namespace dodiff::detail {

/// Reads at most so many of a run's first batches, with the feeds.
using BatchReader = std::function<std::vector<Arrays>(std::int64_t most)>;

/// The checkpoint's graph. A user's op in it computes what the op of that name and attributes does in `ours`.
SameDiff rebuildBeside(const SavedModel& saved, const SameDiff& ours);

/// For a checkpoint that does not say which its loss was: each list of variables that it may have been the
/// sum of.
std::vector<SDVariables> possibleLosses(const SameDiff& saved, const SDVariables& ours,
                                        std::size_t usersVariables);

/// Throws, with the ops that differ, unless one of the `candidates` has the values and the gradients of
/// `ours` on the first batches. The vars of the two graphs must have equal values.
void requireSameLoss(const std::vector<SDVariables>& candidates, const SDVariables& ours,
                     const BatchReader& read);

/// Whether the losses take an op of a user's own, whose code a file does not show.
bool takesOwnOp(const SDVariables& losses);

/// The sum of the losses in double precision, outside training.
double wideValueOf(const SDVariables& losses, const Arrays& batch);

}  // namespace dodiff::detail
