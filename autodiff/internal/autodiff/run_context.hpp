// What an op can know of the run that it is part of. Call these while building.
#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// A Bool constant: true in a training plan.
SDVariable trainingFlag(Graph& graph);

/// An Int64 scalar that differs from run to run, and from one iteration of any open loop to the next.
SDVariable drawKey(Graph& graph);

/// What a loop makes of a key: its first from the one outside, and each further one from the last.
enum class KeyStep { Enter, Advance };
SDVariable derivedKey(const SDVariable& key, KeyStep step);

/// The training flag of a layer on x that keeps running statistics. It is also false in a plan that trains
/// none of the vars behind the layer's `parameters`, or if there are none, behind x. Empty handles are left
/// out.
SDVariable trainingGate(const SDVariable& x, const SDVariables& parameters);

/// Those vars, for the node of a gate.
VariableList varsDeciding(const Node& gate);

/// `value`. A plan that needs it, and in which the gate is true, also moves `state` by `momentum` of the way
/// to `observed`.
SDVariable tracking(const SDVariable& value, const SDVariable& state, const SDVariable& observed,
                    const SDVariable& gate, double momentum);

}  // namespace dodiff::detail
