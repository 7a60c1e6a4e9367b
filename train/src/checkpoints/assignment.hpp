#pragma once

#include <functional>

#include "dodiff/io/weights.hpp"

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// setWeights, for the vars and states that `isTarget` picks.
WeightsReport assignByName(const Graph& graph, const std::function<bool(const Variable&)>& isTarget,
                           const Arrays& arrays, const WeightsOptions& options);

}  // namespace dodiff::detail
