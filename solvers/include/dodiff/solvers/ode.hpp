#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// How solveOde chooses its steps. Each keeps the error of each element within absoluteTolerance +
/// relativeTolerance * |y|.
struct OdeAttrs {
  double relativeTolerance = 1e-6;
  double absoluteTolerance = 1e-9;
  bool stiff = false;              // an L-stable Rosenbrock method, in place of Dormand and Prince's
  std::int64_t maxSteps = 100000;  // rejected ones included

  /// By default 1/32 of the whole span. A pulse in the slope that is shorter than half of this can be stepped
  /// over.
  std::optional<double> longestStep = {};
};

/// The state at each of `times`, along a new first axis. The first time is that of `initial`, and the rest
/// rise or fall from it. All are Float32 or all Float64. `slope` is called once, now, on symbolic variables.
///
/// The result has derivatives of every order in the initial state, the times, and all that `slope` takes from
/// outside. Each is solved for, to the same tolerance. A solve that cannot reach the last time is an error.
SDVariable solveOde(const Companion& initial, const Companion& times,
                    const std::function<SDVariable(const SDVariable& t, const SDVariable& y)>& slope,
                    const OdeAttrs& attrs = {});

}  // namespace dodiff
