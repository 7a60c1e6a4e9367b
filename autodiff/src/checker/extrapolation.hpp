// Estimates of a slope, each with its error, from differences at several steps (Richardson extrapolation).
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

namespace dodiff::detail {

/// How a function has changed at some distance from its origin.
struct Sample {
  double change = std::numeric_limits<double>::quiet_NaN();  // NaN where the function is not defined
  double rounding = 0;    // what that is off by if the function is computed as well as it can be
  bool moved = false;     // any of the function's values has changed
  bool branched = false;  // a Bool or an integer inside the function has
};

/// The samples at one step to each side.
struct Rung {
  bool isTwoSided() const { return std::isfinite(left.change + right.change); }
  bool moved() const { return left.moved || right.moved; }
  double odd() const { return right.change - left.change; }
  double even() const { return right.change + left.change; }
  double largestChange() const { return std::fmax(std::abs(left.change), std::abs(right.change)); }

  double step;
  Sample left;
  Sample right;
};

/// The slope by some neighbouring rungs. All its errors are slopes too.
struct Estimate {
  /// How far the samples are from a smooth curve, be it for truncation, rounding or a kink.
  double roughness() const { return truncation + std::abs(bend) / 2; }
  double uncertainty() const { return std::max(ownError, seenNoise) + noise; }

  double step;        // the shortest
  double change = 0;  // of the function, over that step
  double value = std::numeric_limits<double>::quiet_NaN();
  double truncation = 0;  // what the shortest step has changed in the value
  double bend = 0;        // the slope to the right less that to the left, with the curvature taken out
  double ownError = std::numeric_limits<double>::infinity();  // what those two make likely
  double noise = 0;                                           // from the rungs' rounding
  double seenNoise = 0;  // from the roughness at shorter steps, which longer ones do not escape
  bool isOneSided = false;
  bool moved = false;
  bool branched = false;
};

/// By all of the rungs, of which there are two or more, the shortest first. If a side is not defined, by the
/// other.
Estimate extrapolate(std::span<const Rung> rungs);

/// Neighbouring rungs and, for each but the last, the best estimate that starts from it.
class Tableau {
 public:
  void addShorter(const Rung& rung);
  void addLonger(const Rung& rung);

  const std::vector<Rung>& rungs() const { return rungs_; }
  const std::vector<Estimate>& estimates() const { return estimates_; }

  /// Those by two rungs alone.
  const std::vector<Estimate>& pairs() const { return pairs_; }

  /// The least uncertainty of the estimates that end at the longest step.
  double uncertaintyAtTop() const { return atTop_; }

 private:
  double offer(std::size_t first, std::size_t count);
  void spreadNoise();

  std::vector<Rung> rungs_;
  std::vector<Estimate> estimates_;
  std::vector<Estimate> pairs_;
  double atTop_ = 0;
};

}  // namespace dodiff::detail
