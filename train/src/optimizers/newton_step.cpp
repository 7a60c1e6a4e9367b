#include "optimizers/newton_step.hpp"

#include <algorithm>
#include <cmath>

#include "dodiff/ops/matrix.hpp"

namespace dodiff::detail {
namespace {

/// By the eigenvalues of the Hessian of the free elements, scaled to a diagonal of ones.
NewtonStep byWholeHessian(Objective& objective, const Point& point, const std::vector<std::size_t>& free,
                          const std::vector<bool>& hasMoved, double epsilon) {
  const std::size_t count = free.size();
  NewtonStep newton{Vector(point.place.size()), true, true};
  Vector hessian;
  Vector units;
  for (const std::size_t i : free) {
    Vector direction(point.place.size());
    direction[i] = 1;
    const Vector column = objective.hessianTimes(point, direction);
    for (const std::size_t j : free) hessian.push_back(column[j]);
    units.push_back(column[i] == 0 ? 1 : std::sqrt(std::abs(column[i])));
    // An element with no curvature is on a slope, or has run out onto a plateau.
    if (column[i] == 0 && (point.gradient[i] != 0 || (hasMoved[i] && point.loss != 0))) newton.isBowl = false;
  }
  for (std::size_t k = 0; k < hessian.size(); ++k)
    hessian[k] = hessian[k] / units[k / count] / units[k % count];
  if (count != 0 && largestOf(hessian) == 0 && std::ranges::count(hasMoved, true) == 0) newton.isBowl = false;
  if (!isFinite(hessian)) return {newton.step, false, true};

  SameDiff sd;
  const auto [values, vectors] = eigh(sd.constant(NDArray::of({count, count}, hessian)));
  const std::vector<NDArray> factors = evaluateReference({values, vectors});
  const auto elements = factors[1].values<double>();
  for (std::size_t k = 0; k < count; ++k) {
    const double curvature = factors[0].values<double>()[k];
    if (curvature < -std::cbrt(epsilon)) newton.isBowl = false;
    double slope = 0;
    for (std::size_t i = 0; i < count; ++i)
      slope += elements[i * count + k] * point.gradient[free[i]] / units[i];
    // Along a level valley, both the slope and the curvature are rounding.
    const double distance =
        -slope / (std::abs(curvature) > 100 * epsilon ? std::abs(curvature) : std::sqrt(epsilon));
    for (std::size_t i = 0; i < count; ++i)
      newton.step[free[i]] += distance * elements[i * count + k] / units[i];
  }
  return newton;
}

NewtonStep byConjugateGradients(Objective& objective, const Point& point, const Vector& gradient,
                                const std::vector<bool>& isFree) {
  constexpr int mostProducts = 50;
  const double length = normOf(gradient);
  NewtonStep newton{Vector(gradient.size()), true, false};
  if (length == 0) {  // any direction will do to tell a maximum or a plateau
    Vector direction = NDArray::normal({gradient.size()}, 1, 0, DataType::Float64).toVector<double>();
    for (std::size_t i = 0; i < direction.size(); ++i) direction[i] = isFree[i] ? direction[i] : 0;
    const double curvature = dot(direction, objective.hessianTimes(point, direction));
    return {newton.step, curvature > 0 || (curvature == 0 && point.loss == 0), false};
  }
  Vector residual(gradient.size());
  addMultiple(residual, -1 / length, gradient);
  Vector direction = residual;
  for (int product = 0; product < mostProducts && dot(residual, residual) > 1e-6; ++product) {
    Vector image = objective.hessianTimes(point, direction);
    for (std::size_t i = 0; i < image.size(); ++i) image[i] = isFree[i] ? image[i] : 0;
    const double before = dot(residual, residual);
    const double distance = before / dot(direction, image);
    if (distance <= 0 || !std::isfinite(distance)) return {newton.step, product != 0, false};
    addMultiple(newton.step, distance * length, direction);
    addMultiple(residual, -distance, image);
    const Vector last = std::exchange(direction, residual);
    addMultiple(direction, dot(residual, residual) / before, last);
  }
  return newton;
}

}  // namespace

NewtonStep newtonStepAt(Objective& objective, const Point& point, const Vector& gradient,
                        const std::vector<bool>& isFree, const std::vector<bool>& hasMoved, double epsilon) {
  constexpr std::size_t few = 64;
  std::vector<std::size_t> free;
  for (std::size_t i = 0; i < isFree.size(); ++i) {
    if (isFree[i]) free.push_back(i);
  }
  return free.size() <= few ? byWholeHessian(objective, point, free, hasMoved, epsilon)
                            : byConjugateGradients(objective, point, gradient, isFree);
}

}  // namespace dodiff::detail
