// What an op can know of the run that it is part of. Call these while building.
#pragma once

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// A Bool constant: true in a training plan.
SDVariable trainingFlag(Graph& graph);

/// An Int64 scalar that differs from run to run, and from one iteration of any open loop to the next.
SDVariable drawKey(Graph& graph);

/// What a loop makes of a key: its first from the one outside, and each further one from the last.
enum class KeyStep { Enter, Advance };
SDVariable derivedKey(const SDVariable& key, KeyStep step);

/// `value`. A training plan that needs it also moves `state` by `momentum` of the way to `observed`.
SDVariable tracking(const SDVariable& value, const SDVariable& state, const SDVariable& observed,
                    double momentum);

}  // namespace dodiff::detail
