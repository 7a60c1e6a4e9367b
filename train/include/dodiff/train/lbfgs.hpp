#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// What fitLbfgs fits, and when it stops.
struct LbfgsOptions {
  VariableChoice variables = {};  // the vars to fit; by default, all that the loss depends on
  int maxIterations = 1000;
  int memory = 20;                  // the number of steps that shape the next
  double gradientTolerance = 1e-7;  // it has converged when no element of the gradient is larger
};

/// Why fitLbfgs stopped.
enum class LbfgsStatus {
  Converged,
  NoProgress,  // no step lowers the loss: it is at a kink, or its rounding hides what is left
  MaxIterations,
};

/// Where fitLbfgs stopped, and the work that it took.
struct LbfgsResult {
  LbfgsStatus status;
  double loss;             // at the best point
  double largestGradient;  // the size of its largest element there
  int iterations;
  int evaluations;  // of the loss and its gradient
};

/// Lowers a smooth loss by L-BFGS, and leaves the vars at the best point. The loss must draw no random
/// numbers, and is best in Float64. It may be NaN or infinite away from the start.
LbfgsResult fitLbfgs(const Argument& loss, const Arrays& feeds = {}, const LbfgsOptions& options = {});

/// One line.
std::ostream& operator<<(std::ostream& stream, const LbfgsResult& result);

}  // namespace dodiff
