#include "dodiff/train/lbfgs.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <ostream>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/error_context.hpp"
#include "optimizers/line_search.hpp"
#include "optimizers/trained_variables.hpp"
#include "real_parts.hpp"
#include "settings.hpp"

namespace dodiff {

using namespace detail;

namespace {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void addMultiple(Vector& to, double factor, const Vector& x) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * x[i];
}

double largestOf(const Vector& x) {
  return std::accumulate(x.begin(), x.end(), 0.0,
                         [](double most, double v) { return std::max(most, std::abs(v)); });
}

void append(Vector& to, const NDArray& array) {
  readingParts(array, [&](auto parts) { to.insert(to.end(), parts.begin(), parts.end()); });
}

struct Point {
  Vector place, gradient;
  double loss = 0;
};

/// The loss as a function of one vector.
class Objective {
 public:
  Objective(const SDVariable& loss, const Arrays& feeds, const SDVariables& variables)
      : plan_(compile(loss, feeds, variables)) {
    for (const SDVariable& variable : variables) variables_.push_back(&Access::variable(variable));
  }

  /// At the vars' values.
  Point evaluate() {
    plan_.run();
    ++evaluations_;
    Point point{.place = {}, .gradient = {}, .loss = plan_.output(0).toDouble()};
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      append(point.place, variables_[i]->value);
      append(point.gradient, plan_.output(static_cast<int>(i) + 1));
    }
    return point;
  }

  /// The same, or nothing where the loss fails, as on a matrix that is not positive definite.
  std::optional<Point> evaluateIfDefined() {
    try {
      return evaluate();
    } catch (const Error& error) {
      rethrowIfOutOfRoom(error);
      return std::nullopt;
    }
  }

  void moveTo(const Vector& place) {
    auto from = place.begin();
    for (const Variable* variable : variables_) {
      withParts(toChange(*variable),
                [&](auto parts) { from = std::ranges::copy_n(from, std::ssize(parts), parts.begin()).in; });
    }
  }

  int evaluations() const { return evaluations_; }

 private:
  static Plan compile(const SDVariable& loss, const Arrays& feeds, const SDVariables& variables) {
    SDVariables outputs = gradients(loss, variables);
    outputs.insert(outputs.begin(), sum(loss));
    return loss.sameDiff().compile({.feeds = feeds, .outputs = outputs});
  }

  Plan plan_;
  VariableList variables_;  // the vars' own buffers
  int evaluations_ = 0;
};

/// The last steps and how the gradient changed over each, which stand for the inverse of the Hessian.
class Curvature {
 public:
  explicit Curvature(std::size_t memory) : memory_(memory) {}

  bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  void learn(const Point& from, const Point& to) {
    Pair pair{to.place, to.gradient, 0};
    addMultiple(pair.step, -1, from.place);
    addMultiple(pair.change, -1, from.gradient);
    pair.product = dot(pair.step, pair.change);
    if (pair.product <= 0 || !std::isfinite(pair.product)) return;
    pairs_.push_back(std::move(pair));
    if (pairs_.size() > memory_) pairs_.pop_front();
  }

  /// By the two-loop recursion.
  Vector descent(const Vector& gradient) const {
    Vector direction(gradient.size());
    addMultiple(direction, -1, gradient);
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

/// Moves `point`, and the vars, to a lower one if it finds any.
bool descend(Objective& objective, Curvature& curvature, Point& point) {
  const Vector direction = curvature.descent(point.gradient);
  const LinePoint start{0, point.loss, dot(point.gradient, direction)};
  if (start.slope >= 0 || !std::isfinite(start.slope)) return false;

  Point trial;
  double tried = 0;
  const auto evaluate = [&](double distance) {
    Vector place = point.place;
    addMultiple(place, tried = distance, direction);
    objective.moveTo(place);
    try {
      trial = objective.evaluateIfDefined().value_or(
          Point{point.place, point.gradient, std::numeric_limits<double>::infinity()});
    } catch (...) {
      objective.moveTo(point.place);
      throw;
    }
    return LinePoint{distance, trial.loss, dot(trial.gradient, direction)};
  };
  const LinePoint found = searchLine(evaluate, start, curvature.empty() ? 1 / std::sqrt(-start.slope) : 1);
  if (found.distance == 0) {
    objective.moveTo(point.place);
    return false;
  }
  if (found.distance != tried) evaluate(found.distance);
  curvature.learn(point, trial);
  point = std::move(trial);
  return true;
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
    Objective objective(loss, feeds, variablesToTrain(loss, options.variables));
    Point point = objective.evaluate();
    if (!std::isfinite(point.loss) ||
        std::ranges::any_of(point.gradient, [](double slope) { return !std::isfinite(slope); }))
      fail("at the start, the loss or its gradient is not finite; the loss is {}", point.loss);
    if (!std::isfinite(dot(point.gradient, point.gradient)))
      fail("the gradient at the start, {:g}, is too large to square; scale the loss down",
           largestOf(point.gradient));

    Curvature curvature(options.memory);
    int iterations = 0;
    const auto result = [&](LbfgsStatus status) {
      return LbfgsResult{status, point.loss, largestOf(point.gradient), iterations, objective.evaluations()};
    };
    while (largestOf(point.gradient) > options.gradientTolerance) {
      if (iterations == options.maxIterations) return result(LbfgsStatus::MaxIterations);
      if (descend(objective, curvature, point)) {
        ++iterations;
      } else {
        if (curvature.empty()) return result(LbfgsStatus::NoProgress);
        curvature.clear();  // and try straight downhill
      }
    }
    return result(LbfgsStatus::Converged);
  });
}

std::ostream& operator<<(std::ostream& stream, const LbfgsResult& result) {
  const char* unconverged = result.status == LbfgsStatus::NoProgress ? "no more progress" : "not converged";
  return stream << fmt::format("{} after {} iterations: loss {:g}, largest gradient {:.2g}",
                               result.status == LbfgsStatus::Converged ? "converged" : unconverged,
                               result.iterations, result.loss, result.largestGradient);
}

}  // namespace dodiff
