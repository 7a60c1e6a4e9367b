#pragma once

#include <iosfwd>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/solvers/fitting.hpp"

namespace dodiff {

/// What fitLbfgs fits, and when it stops.
struct LbfgsOptions {
  VariableChoice variables = {};  // the vars to fit; by default, all that the loss depends on
  int maxIterations = 1000;
  int memory = 20;  // the number of steps that shape the next

  /// If positive, it also counts as converged when no element of the gradient is larger. That depends on
  /// units.
  double gradientTolerance = 0;
  std::vector<Bounds> bounds = {};
  FitCallback callback = {};
};

/// Why fitLbfgs stopped.
enum class LbfgsStatus {
  Converged,   // Newton's step would change no element by more than 6e-6 of itself, or 5e-3 in Float32
  NoProgress,  // no step lowers the loss, but this is no smooth minimum: it is a kink, a saddle or a plateau
  MaxIterations,
  Stopped,  // by the callback
};

/// Where fitLbfgs stopped, and the work that it took.
struct LbfgsResult {
  LbfgsStatus status;
  double loss;             // at the best point
  double largestGradient;  // the size of its largest element there, of those that no bound holds
  int iterations;
  int evaluations;  // of the loss and its gradient
};

/// Lowers a smooth loss by L-BFGS, and leaves the vars at the best point. The loss must draw no random
/// numbers, and is best in Float64. It may be NaN or infinite away from the start.
LbfgsResult fitLbfgs(const Argument& loss, const Arrays& feeds = {}, const LbfgsOptions& options = {});

/// One line.
std::ostream& operator<<(std::ostream& stream, const LbfgsResult& result);

}  // namespace dodiff
