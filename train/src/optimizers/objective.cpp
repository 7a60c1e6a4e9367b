#include "optimizers/objective.hpp"

#include <cmath>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/region.hpp"
#include "autodiff/sweeps.hpp"

namespace dodiff::detail {
namespace {

Plan planWithLoss(const SDVariable& loss, const Arrays& feeds, SDVariables outputs) {
  outputs.push_back(sum(loss));
  return loss.sameDiff().compile({.feeds = feeds, .outputs = outputs});
}

Vector firstOutputsOf(const Plan& plan, std::size_t count) {
  Vector all;
  for (std::size_t i = 0; i < count; ++i) append(all, plan.output(static_cast<int>(i)));
  return all;
}

}  // namespace

Objective::Objective(const SDVariable& loss, const Arrays& feeds, const Unknowns& unknowns)
    : unknowns_(unknowns),
      feeds_(feeds),
      gradients_(gradients(loss, unknowns.variables())),
      plan_(planWithLoss(loss, feeds, gradients_)) {}

Point Objective::at(const Vector& place) {
  Vector reached = unknowns_.moveTo(place);
  ++evaluations_;
  plan_.run();
  return {std::move(reached), firstOutputsOf(plan_, gradients_.size()),
          plan_.output(static_cast<int>(gradients_.size())).toDouble()};
}

Plan Objective::compileProducts() {
  SameDiff& sd = gradients_.front().sameDiff();
  const Graph& graph = Access::graph(sd);
  SDVariables weights;
  for (const SDVariable& variable : unknowns_.variables()) {
    const std::string name = "dodiff/direction_" + std::to_string(graph.variables().size());
    weights.push_back(sd.placeHolder(name, variable.dataType(), variable.shape()));
    feeds_[weights.back().name()] =
        directions_.emplace_back(NDArray::zeros(variable.shape(), variable.dataType()));
  }
  const SDVariables products =
      backpropagate({membersOf(graph, gradients_)}, weights, membersOf(graph, unknowns_.variables()));
  return sd.compile({.feeds = feeds_, .outputs = products});
}

Vector Objective::hessianTimes(const Point& point, const Vector& direction) {
  if (!std::exchange(hasTriedProducts_, true)) products_ = ifDefined([&] { return compileProducts(); });
  if (products_) {
    unknowns_.write(point.place);
    const double* next = direction.data();
    for (const NDArray& each : directions_) next = fillFrom(next, each);
    const std::optional<Vector> product = ifDefined([&] {
      products_->run();
      return firstOutputsOf(*products_, gradients_.size());
    });
    if (product && isFinite(*product)) return *product;
  }
  return byDifference(point, direction);
}

Vector Objective::byDifference(const Point& point, const Vector& direction) {
  double size = 0;  // of the elements that move
  for (std::size_t i = 0; i < direction.size(); ++i)
    size = std::max(size, std::abs(direction[i] * point.place[i]));
  const double largest = largestOf(direction);
  const double distance = std::sqrt(unknowns_.epsilon()) * (size > 0 ? size / largest : 1) / largest;
  for (const double way : {distance, -distance}) {
    Vector place = point.place;
    bool isFree = true;
    for (std::size_t i = 0; i < place.size(); ++i)
      isFree = isFree && (direction[i] == 0 || !unknowns_.isBlocked(i, place, way * direction[i]));
    addMultiple(place, way, direction);
    const std::optional<Point> near = isFree ? ifDefined([&] { return at(place); }) : std::nullopt;
    if (!near) continue;
    Vector product(place.size());
    addMultiple(product, 1 / way, near->gradient);
    addMultiple(product, -1 / way, point.gradient);
    return product;
  }
  return Vector(direction.size(), std::numeric_limits<double>::quiet_NaN());
}

}  // namespace dodiff::detail
