#include "optimizers/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace dodiff::detail {
namespace {

constexpr double enoughDecrease = 1e-4;
constexpr double enoughFlattening = 0.9;
constexpr int mostTrials = 50;

/// The minimum of the cubic through both points, kept away from them; else their middle.
double between(const LinePoint& a, const LinePoint& b) {
  const double width = b.distance - a.distance;
  const double bend = a.slope + b.slope - 3 * (b.value - a.value) / width;
  const double root = std::copysign(std::sqrt(bend * bend - a.slope * b.slope), width);
  const double share = 1 - (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  return a.distance + width * (std::isfinite(share) ? std::clamp(share, 0.1, 0.9) : 0.5);
}

}  // namespace

LinePoint searchLine(const std::function<LinePoint(double)>& evaluate, const LinePoint& start,
                     double firstDistance) {
  LinePoint best = start;
  std::optional<LinePoint> beyond;  // a minimum lies between it and the best
  double distance = firstDistance;
  for (int trial = 0; trial < mostTrials; ++trial) {
    const LinePoint point = evaluate(distance);
    // Near a minimum the values stop changing before the slopes do, so an equal value will do.
    const bool isLower =
        std::isfinite(point.value) && std::isfinite(point.slope) &&
        point.value <= std::min(best.value, start.value + enoughDecrease * distance * start.slope);
    if (!isLower) {
      beyond = point;
    } else {
      if (std::abs(point.slope) <= -enoughFlattening * start.slope) return point;
      if (point.slope * (point.distance - best.distance) > 0) beyond = best;
      best = point;
    }
    distance = beyond ? between(best, *beyond) : 4 * distance;
    if (distance == best.distance) break;
  }
  return best.value < start.value ? best : start;
}

}  // namespace dodiff::detail
