// What fitLeastSquares and fitLbfgs both take.
#pragma once

#include <functional>
#include <limits>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

/// The range of a real var, as in `{rate, 0}` or `{share, 0, 1}`. A var that starts outside it is moved onto
/// it.
struct Bounds {
  /// One number for all elements, or an array in the var's shape.
  struct Limit {
    Limit(double number) : values(NDArray::scalar(number)) {}
    Limit(const NDArray& array) : values(array) {}

    NDArray values;
  };

  SDVariable variable;
  Limit lower = -std::numeric_limits<double>::infinity();
  Limit upper = std::numeric_limits<double>::infinity();
};

/// How far a fit has come. The vars are at that point.
struct FitProgress {
  int iterations;
  double loss;  // for fitLeastSquares, the sum of squares
};

/// Called after each iteration. It returns whether to go on.
using FitCallback = std::function<bool(const FitProgress& progress)>;

}  // namespace dodiff
