// L-BFGS, projected onto the bounds. It goes on until its steps are lost in rounding, and then asks Newton's
// step whether that is a minimum. If it is not, that step often leads on.

#include "dodiff/train/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ostream>

#include "autodiff/build.hpp"
#include "linalg/array/epsilon.hpp"
#include "linalg/errors/settings.hpp"
#include "optimizers/line_search.hpp"
#include "optimizers/newton_step.hpp"
#include "solvers/chosen_variables.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// The last steps and how the gradient changed over each, which stand for the inverse of the Hessian.
class Curvature {
 public:
  explicit Curvature(std::size_t memory) : memory_(memory) {}

  bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  /// An element that a bound has held tells nothing of the curvature among the others.
  void learn(const Point& from, const Point& to, const std::vector<bool>& isFree) {
    Pair pair{to.place, to.gradient, 0};
    addMultiple(pair.step, -1, from.place);
    addMultiple(pair.change, -1, from.gradient);
    for (std::size_t i = 0; i < isFree.size(); ++i) pair.change[i] = isFree[i] ? pair.change[i] : 0;
    pair.product = dot(pair.step, pair.change);
    if (pair.product <= 0 || !std::isfinite(pair.product)) return;
    pairs_.push_back(std::move(pair));
    if (pairs_.size() > memory_) pairs_.pop_front();
  }

  /// By the two-loop recursion. With nothing learnt, it is straight downhill, and of length 1.
  Vector descent(const Vector& gradient) const {
    Vector direction(gradient.size());
    addMultiple(direction, empty() ? -1 / normOf(gradient) : -1, gradient);
    if (empty()) return direction;
    Vector weights(pairs_.size());
    for (std::size_t i = pairs_.size(); i-- > 0;) {
      weights[i] = dot(pairs_[i].step, direction) / pairs_[i].product;
      addMultiple(direction, -weights[i], pairs_[i].change);
    }
    const double scale = pairs_.back().product / dot(pairs_.back().change, pairs_.back().change);
    for (double& element : direction) element *= scale;
    for (std::size_t i = 0; i < pairs_.size(); ++i)
      addMultiple(direction, weights[i] - dot(pairs_[i].change, direction) / pairs_[i].product,
                  pairs_[i].step);
    return direction;
  }

 private:
  struct Pair {
    Vector step, change;
    double product;
  };

  std::size_t memory_;
  std::deque<Pair> pairs_;
};

class Lbfgs {
 public:
  Lbfgs(In loss, const Arrays& feeds, const Unknowns& unknowns, const LbfgsOptions& options)
      : unknowns_(unknowns),
        options_(options),
        epsilon_(std::max(unknowns.epsilon(), epsilonOf(loss.dataType()))),
        objective_(loss, feeds, unknowns),
        curvature_(options.memory),
        point_{unknowns.place(), {}},
        restored_(unknowns, point_.place),
        reach_(unknowns.size()),
        hasMoved_(unknowns.size()),
        isFree_(unknowns.size()) {
    Point start = objective_.at(point_.place);
    if (!std::isfinite(start.loss) || !isFinite(start.gradient))
      fail("at the start, the loss or its gradient is not finite; the loss is {}", start.loss);
    if (!std::isfinite(dot(start.gradient, start.gradient)))
      fail("the gradient at the start, {:g}, is too large to square; scale the loss down",
           largestOf(start.gradient));
    moveTo(std::move(start));
  }

  LbfgsResult fit() {
    const LbfgsStatus status = iterate();
    return {status, point_.loss, largestOf(gradient_), iterations_, objective_.evaluations()};
  }

 private:
  LbfgsStatus iterate() {
    constexpr int mostCreeping = 20;  // steps in a row that change next to nothing
    for (int creeping = 0;;) {
      if (options_.gradientTolerance > 0 && largestOf(gradient_) <= options_.gradientTolerance)
        return LbfgsStatus::Converged;
      const bool isLast = iterations_ == options_.maxIterations;
      const Point before = point_;
      if (isLast || creeping > 0 || !search(curvature_.descent(gradient_))) {
        const NewtonStep newton = newtonStepAt(objective_, point_, gradient_, isFree_, hasMoved_, epsilon_);
        if (isAtMinimum(newton)) return LbfgsStatus::Converged;
        if (isLast) return LbfgsStatus::MaxIterations;
        if (creeping == mostCreeping || !leadOn(newton.step)) return LbfgsStatus::NoProgress;
      }
      ++iterations_;
      creeping = hasCrept(before) ? creeping + 1 : 0;
      unknowns_.write(point_.place);
      if (options_.callback && !options_.callback({iterations_, point_.loss})) return LbfgsStatus::Stopped;
    }
  }

  void moveTo(Point point) {
    point_.gradient = std::move(point.gradient);
    point_.loss = point.loss;
    gradient_ = point_.gradient;
    for (std::size_t i = 0; i < reach_.size(); ++i) {
      hasMoved_[i] = hasMoved_[i] || point.place[i] != point_.place[i];
      reach_[i] = std::max(reach_[i], std::abs(point.place[i]));
      isFree_[i] = !unknowns_.isBlocked(i, point.place, -gradient_[i]);
      if (!isFree_[i]) gradient_[i] = 0;
    }
    point_.place = std::move(point.place);
  }

  bool hasCrept(const Point& before) const {
    const double share = std::pow(epsilon_, 2.0 / 3);
    bool isShort = true;
    for (std::size_t i = 0; i < reach_.size(); ++i)
      isShort = isShort && std::abs(point_.place[i] - before.place[i]) <= share * reach_[i];
    return isShort || before.loss - point_.loss <= 4 * epsilon_ * std::abs(point_.loss);
  }

  /// An element whose minimum is at 0 has no size of its own. It is held to the sizes that it and the others
  /// have had.
  bool isAtMinimum(const NewtonStep& newton) const {
    const double share = std::cbrt(epsilon_);
    const double largest = largestOf(point_.place);
    // While the loss still shows what the step would gain, a large offset must not make that step look short.
    const bool gains = -dot(newton.step, gradient_) > std::sqrt(epsilon_) * std::abs(point_.loss);
    const double floor = 100 * epsilon_ * largest;
    for (std::size_t i = 0; i < reach_.size(); ++i) {
      const double size = newton.isByElement ? std::abs(point_.place[i]) : largest;
      const bool isSmall =
          std::abs(newton.step[i]) <= share * ((gains ? share : 1) * size + share * reach_[i]) + floor;
      if (!isSmall) return false;
    }
    return newton.isBowl;
  }

  /// Along Newton's step, or else straight downhill. Close to a minimum the loss no longer shows a gain, and
  /// then the step is taken on trust.
  bool leadOn(const Vector& step) {
    if (search(step)) return true;
    Vector place = point_.place;
    addMultiple(place, 1, step);
    constexpr int mostOnTrust = 5;
    std::optional<Point> next = ifDefined([&] { return objective_.at(place); });
    if (next && next->place != point_.place &&
        next->loss <= point_.loss + 1000 * epsilon_ * std::abs(point_.loss) && isFinite(next->gradient) &&
        takenOnTrust_++ < mostOnTrust) {
      moveTo(std::move(*next));
      return true;
    }
    curvature_.clear();
    return search(curvature_.descent(gradient_));
  }

  /// Moves to a lower point along the direction, bent at the bounds, if it finds any.
  bool search(Vector direction) {
    for (std::size_t i = 0; i < direction.size(); ++i) {
      if (!isFree_[i] || unknowns_.isBlocked(i, point_.place, direction[i])) direction[i] = 0;
    }
    const LinePoint start{0, point_.loss, dot(gradient_, direction)};
    if (start.slope >= 0 || !std::isfinite(start.slope)) return false;

    Point trial;
    double tried = 0;
    const auto evaluate = [&](double distance) {
      Vector place = point_.place;
      addMultiple(place, tried = distance, direction);
      trial = ifDefined([&] {
                return objective_.at(place);
              }).value_or(Point{point_.place, point_.gradient, std::numeric_limits<double>::infinity()});
      double slope = isFinite(trial.gradient) ? 0 : std::numeric_limits<double>::quiet_NaN();
      for (std::size_t i = 0; i < direction.size(); ++i)
        slope += unknowns_.isBlocked(i, trial.place, direction[i]) ? 0 : trial.gradient[i] * direction[i];
      return LinePoint{distance, trial.loss, slope};
    };
    const LinePoint found = searchLine(evaluate, start, 1);
    if (found.distance == 0) return false;
    if (found.distance != tried) evaluate(found.distance);
    if (trial.place == point_.place) return false;
    curvature_.learn(point_, trial, isFree_);
    moveTo(std::move(trial));
    return true;
  }

  const Unknowns& unknowns_;
  const LbfgsOptions& options_;
  double epsilon_;
  Objective objective_;
  Curvature curvature_;
  Point point_;
  RestoredPlace restored_;
  Vector gradient_;  // with zeros where a bound holds an element
  Vector reach_;     // the largest size that each has had
  std::vector<bool> hasMoved_, isFree_;
  int iterations_ = 0;
  int takenOnTrust_ = 0;
};

std::string_view wordsFor(LbfgsStatus status) {
  if (status == LbfgsStatus::Converged) return "converged";
  if (status == LbfgsStatus::NoProgress) return "no more progress";
  return status == LbfgsStatus::Stopped ? "stopped" : "not converged";
}

}  // namespace

LbfgsResult fitLbfgs(const Argument& loss, const Arrays& feeds, const LbfgsOptions& options) {
  // The gradient's nodes are of no use afterwards, so they are not committed.
  const CallSite site{"fitLbfgs", loss.location()};
  return located(site, [&] {
    const Transaction uncommitted(graphOf(loss), site);
    requireAtLeast("maxIterations", options.maxIterations, 0);
    requireAtLeast("memory", options.memory, 1);
    requireNonNegative("gradientTolerance", options.gradientTolerance);
    const Unknowns unknowns(variablesToTrain(loss, options.variables), options.bounds);
    return Lbfgs(loss, feeds, unknowns, options).fit();
  });
}

std::ostream& operator<<(std::ostream& stream, const LbfgsResult& result) {
  return stream << fmt::format("{} after {} iterations: loss {:g}, largest gradient {:.2g}",
                               wordsFor(result.status), result.iterations, result.loss,
                               result.largestGradient);
}

}  // namespace dodiff
