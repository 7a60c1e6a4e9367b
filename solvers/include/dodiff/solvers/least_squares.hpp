#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/solvers/fitting.hpp"

namespace dodiff {

/// What fitLeastSquares fits, and when it stops.
struct LeastSquaresOptions {
  VariableChoice variables = {};  // the vars to fit; by default, all that the residuals depend on
  std::vector<Bounds> bounds = {};
  int maxIterations = 2000;

  /// It has converged when a Gauss-Newton step would change the residuals by no more than this share of their
  /// norm.
  double tolerance = 1e-7;

  /// The standard deviation of each residual, if you know it. By default it is estimated from them.
  std::optional<double> noise = {};
  FitCallback callback = {};
};

/// Why fitLeastSquares stopped.
enum class LeastSquaresStatus {
  Converged,
  NoProgress,  // no step lowers the sum, but this is no minimum: it is a kink, a plateau, or the edge of a
               // domain
  MaxIterations,
  Stopped,  // by the callback
};

/// Where fitLeastSquares stopped, and how well the data determine that point. Unless it converged, the
/// standard errors and the covariance are NaN.
struct LeastSquaresResult {
  bool converged;
  double sumOfSquares;
  Arrays standardErrors;  // by var, in its type and shape
  LeastSquaresStatus status;
  Arrays values;  // likewise

  /// Each element of each var, such as "rate" or "w[0, 2]". The vars are as they were listed, or else as they
  /// were made.
  std::vector<std::string> parameters;
  NDArray covariance;  // Float64, in that order on both axes
  std::vector<std::string>
      undetermined;  // they can move with no change in the residuals, so their errors are infinite
  std::vector<std::string> atBounds;  // their errors are NaN, and those of the others take them as fixed
  std::int64_t degreesOfFreedom;

  int iterations;
  int evaluations;  // of the residuals
};

/// Lowers the sum of the squared residuals by the Levenberg-Marquardt method, and leaves the vars at the best
/// point. The residuals must draw no random numbers, and are best in Float64. Away from the start, they may
/// be NaN or throw.
LeastSquaresResult fitLeastSquares(const Argument& residuals, const Arrays& feeds = {},
                                   const LeastSquaresOptions& options = {});

/// A line on the fit, and one for each parameter with its standard error.
std::ostream& operator<<(std::ostream& stream, const LeastSquaresResult& result);

}  // namespace dodiff
