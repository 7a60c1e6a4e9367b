// How far a point is from a minimum, by the loss's true curvature. Unlike a gradient, that does not depend on
// units.
#pragma once

#include <vector>

#include "optimizers/objective.hpp"

namespace dodiff::detail {

struct NewtonStep {
  Vector step;       // downhill, even where the curvature is negative; zeros if there is none to be had
  bool isBowl;       // whether the loss curves up, or is level, in every direction that was tried
  bool isByElement;  // whether the whole Hessian was formed, so that each element of the step is right
};

/// `gradient` is the point's, with zeros for the elements that are not `isFree`. `hasMoved` are those that
/// the fit has changed. `epsilon` is that of the loss.
NewtonStep newtonStepAt(Objective& objective, const Point& point, const Vector& gradient,
                        const std::vector<bool>& isFree, const std::vector<bool>& hasMoved, double epsilon);

}  // namespace dodiff::detail
