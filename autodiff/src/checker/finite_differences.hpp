// Judging one symbolic derivative by finite differences. This file knows no graph.
#pragma once

#include <functional>
#include <limits>
#include <numbers>

#include "checker/extrapolation.hpp"

namespace dodiff::detail {

inline constexpr double singleEpsilon = std::numeric_limits<float>::epsilon();
inline constexpr double doubleEpsilon = std::numeric_limits<double>::epsilon();

struct Precision {
  double epsilon;
  double tolerance;  // the relative error that a right derivative may have
  double coarsest;   // the epsilon of the narrowest type that the function may use inside
};

/// From each step to the next. It is irrational, so that roundings do not repeat.
inline constexpr double stepRatio = std::numbers::e;

/// A function along a line through its origin, and its supposed slope there.
struct Line {
  /// Steps are numbered from the first, which is 0, and each is `stepRatio` times the one before.
  std::function<Rung(int number)> rung;
  int shortest;
  int longest;
  int unit;  // if the input is far above 1, a step that would suit one near 1; else 0

  double symbolic;
  double leastScale;    // the tolerance is relative to the slope or, if its terms cancel, to this
  double largestSlope;  // of the function in any direction, which a slope of 0 is held against
  double size;          // of the function's values, and of those that they were computed from
  double effect;        // the largest change that an input makes over a distance of its own size
  double reach;         // the size of the inputs, and at least 1
  bool isDefined;       // all the values at the origin are finite
  Precision precision;

  /// The check has failed already, so a few steps that agree with each other are enough to refute.
  bool isHasty;
};

enum class Verdict {
  Right,
  Wrong,
  Kink,
  Lost,  // in rounding
};

struct Judgement {
  Verdict verdict;
  double numerical = 0;
  double doubt = 0;  // how far that may be from the true slope
  double step = 0;
};

Judgement judge(const Line& line);

}  // namespace dodiff::detail
