#pragma once

#include <cstdint>
#include <functional>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

/// The share of an updater's learning rate that a step takes. It is called while the graph is built, on a
/// Float64 scalar that counts the steps already taken. An empty one stands for 1.
using Schedule = std::function<SDVariable(const SDVariable& step)>;

/// Multiplies the rate by `factor` after every so many steps.
Schedule stepDecay(std::int64_t steps, double factor);

/// The same, but a little in each step.
Schedule exponentialDecay(std::int64_t steps, double factor);

/// Half a cosine wave from 1 down to `finalShare`, which it reaches after so many steps, and keeps.
Schedule cosineDecay(std::int64_t steps, double finalShare = 0);

/// Rises in equal parts from 1 / steps to 1, and then starts on `then`.
Schedule warmUp(std::int64_t steps, const Schedule& then = {});

}  // namespace dodiff
