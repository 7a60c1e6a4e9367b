// Judging one symbolic derivative by finite differences. This file knows no graph.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <vector>

namespace dodiff::detail {

struct Precision {
  double epsilon;
  double tolerance;  // the relative error that a right rule may have
  double sharpness;  // the relative uncertainty up to which an estimate says something
  double stepRatio;  // no power of two, with which roundings would repeat from step to step
};

inline constexpr Precision singlePrecision{std::numeric_limits<float>::epsilon(), 1e-3, 1e-3, 3.3};
inline constexpr Precision doublePrecision{std::numeric_limits<double>::epsilon(), 1e-6, 1e-4, 13.7};

struct Sample {
  std::vector<double> values;  // empty where the function is not defined
  std::size_t branches = 0;
  double drift = 0;  // what the weighted sum has gained because the point was rounded
};

struct Slope {
  double value;
  double largest;  // among all the derivatives of the same sum
};

/// The weighted sum of a function's values along a line through the origin, and its supposed slope there.
struct Line {
  std::function<Sample(double distance)> at;
  const Sample& origin;
  std::span<const double> weights;  // 0 for a value that is not finite
  Slope symbolic;

  /// The same for just those values that have moved.
  std::function<Slope(const std::vector<bool>& moved)> symbolicOf;

  Precision precision;
  double magnitude;  // of what is moved
  double typical;    // of the elements beside it
  double leastSize;  // values that are themselves derivatives carry the rounding of what they came from
};

enum class Verdict {
  Right,
  Wrong,
  Kink,
  Lost,  // in rounding
};

struct Judgement {
  Verdict verdict;
  double numerical;
  double step;
};

Judgement judge(const Line& line);

/// The slope by one step.
double slopeBy(const Line& line, double step);

}  // namespace dodiff::detail
