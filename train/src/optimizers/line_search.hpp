#pragma once

#include <functional>

namespace dodiff::detail {

/// A function along a line, at some distance.
struct LinePoint {
  double distance, value, slope;
};

/// A point that meets the strong Wolfe conditions, or failing that the lowest one found, which may be
/// `start`. The slope at `start` is negative.
LinePoint searchLine(const std::function<LinePoint(double distance)>& evaluate, const LinePoint& start,
                     double firstDistance);

}  // namespace dodiff::detail
