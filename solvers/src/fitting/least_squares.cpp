// The Levenberg-Marquardt method as a trust region (Moré, 1978). A step is measured in units of the largest
// norm that each column of the Jacobian has had, so the parameters' own units do not matter. A parameter that
// presses against a bound is held there, and a step that crosses one is cut back onto it.

#include "dodiff/solvers/least_squares.hpp"

#include <algorithm>
#include <cmath>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/derivatives/jacobian.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "fitting/linear_model.hpp"
#include "linalg/array/epsilon.hpp"
#include "linalg/errors/settings.hpp"
#include "ops/vectors.hpp"
#include "solvers/chosen_variables.hpp"

namespace dodiff {

using namespace detail;

namespace {

Vector timesEach(Vector a, const Vector& b) {
  std::ranges::transform(a, b, a.begin(), std::multiplies());
  return a;
}

/// The share by which the Jacobian's columns may be off, beyond rounding: an ODE solves for each on its own.
double solversErrorIn(In residuals) {
  double loosest = 0;
  for (const Node* node : nodesBehind({residuals})) {
    const Attributes settings = node->traits.solves ? node->op->attributes() : Attributes();
    if (settings.contains("relativeTolerance"))
      loosest = std::max(loosest, attribute<double>(settings, "relativeTolerance"));
  }
  return std::min(10 * loosest, 1e-3);
}

/// The residuals and their linear model, at the vars' values.
class Residuals {
 public:
  Residuals(In residuals, const Arrays& feeds, const SDVariables& variables)
      : values_(residuals.sameDiff().compile({.feeds = feeds, .outputs = {residuals}})),
        factor_(residuals.sameDiff().compile({.feeds = feeds, .outputs = {factorOf(residuals, variables)}})) {
  }

  Vector values() {
    ++evaluations_;
    values_.run();
    Vector all;
    append(all, values_.output(0));
    return all;
  }

  LinearModel model() {
    factor_.run();
    return LinearModel(factor_.output(0));
  }

  int evaluations() const { return evaluations_; }

 private:
  static SDVariable factorOf(In residuals, const SDVariables& variables) {
    const SDVariable all = flattened(residuals);
    SDVariables columns = jacobian(all, variables);
    columns.push_back(all);
    for (SDVariable& block : columns)
      block = inType(mergeAxes(block, 1, block.shape().rank() - 1), DataType::Float64);
    return qr(concat(columns, 1)).r;
  }

  Plan values_, factor_;
  int evaluations_ = 0;
};

class Marquardt {
 public:
  Marquardt(In residuals, const Arrays& feeds, const Unknowns& unknowns, const LeastSquaresOptions& options)
      : unknowns_(unknowns),
        options_(options),
        epsilon_(std::max(unknowns.epsilon(), epsilonOf(residuals.dataType()))),
        solversError_(solversErrorIn(residuals)),
        function_(residuals, feeds, unknowns.variables()),
        place_(unknowns.place()),
        restored_(unknowns, place_),
        model_(start()) {}

  LeastSquaresResult fit() {
    LeastSquaresResult result{};
    result.status = iterate();
    result.converged = result.status == LeastSquaresStatus::Converged;
    result.sumOfSquares = dot(values_, values_);
    result.values = unknowns_.byVariable(place_);
    result.iterations = iterations_;
    result.evaluations = function_.evaluations();
    addUncertainty(result, unknowns_, ownSpectrum(), pressing(), std::ssize(values_), options_.noise,
                   cutoff());
    return result;
  }

 private:
  LinearModel start() {
    const Vector inside = unknowns_.moveTo(place_);
    values_ = function_.values();
    if (values_.empty()) fail("there are no residuals");
    const auto bad = std::ranges::find_if(values_, [](double value) { return !std::isfinite(value); });
    if (bad != values_.end()) fail("at the start, residual {} is {}", bad - values_.begin(), *bad);
    if (!std::isfinite(dot(values_, values_)))
      fail("at the start, the residuals are too large to square; scale them down");
    LinearModel model = function_.model();
    if (!model.isFinite()) fail("at the start, the Jacobian of the residuals is not finite");
    place_ = inside;
    firstPlace_ = inside;
    firstNorms_ = model.columnNorms();
    return model;
  }

  LeastSquaresStatus iterate() {
    restart();
    for (int lastRestart = 0;;) {
      if (hasConverged()) return verdict(true);
      if (iterations_ == options_.maxIterations) return LeastSquaresStatus::MaxIterations;
      if (descend()) {
        ++iterations_;
        if (options_.callback && !options_.callback({iterations_, dot(values_, values_)}))
          return LeastSquaresStatus::Stopped;
        continue;
      }
      if (std::exchange(lastRestart, iterations_) == iterations_) return verdict(isWithinNoise());
      restart();  // the units may be those of a place far away
    }
  }

  /// Residuals that nothing changes any more are on a plateau or a saddle, unless a bound has switched
  /// something off.
  LeastSquaresStatus verdict(bool isStationary) const {
    const Vector norms = model_.columnNorms();
    bool isFlat = largestOf(norms) == 0;
    for (std::size_t i = 0; i < norms.size(); ++i) isFlat = isFlat || (norms[i] == 0 && firstNorms_[i] != 0);
    const std::vector<bool> isHeld = pressing();
    const bool isExcused = largestOf(values_) == 0 || std::ranges::count(isHeld, true) != 0;
    return isStationary && (!isFlat || isExcused) ? LeastSquaresStatus::Converged
                                                  : LeastSquaresStatus::NoProgress;
  }

  void restart() {
    units_ = model_.columnNorms();
    radius_ = std::max(normOf(timesEach(units_, place_)), 0.01 * normOf(values_));
  }

  /// Which parameters the gradient holds against a bound.
  std::vector<bool> pressing() const {
    const Vector gradient = model_.gradient();
    std::vector<bool> isHeld(place_.size());
    for (std::size_t i = 0; i < isHeld.size(); ++i) isHeld[i] = unknowns_.isBlocked(i, place_, -gradient[i]);
    return isHeld;
  }

  Vector ofFreeOnes(Vector units) const {
    const std::vector<bool> isHeld = pressing();
    for (std::size_t i = 0; i < units.size(); ++i) units[i] = isHeld[i] ? 0 : units[i];
    return units;
  }

  /// The share of the largest singular value below which one counts as 0.
  double cutoff() const { return std::max(std::pow(epsilon_, 2.0 / 3), solversError_); }

  /// In the units of this place alone, where a parameter that has run onto a plateau counts like any other.
  Spectrum ownSpectrum() const { return model_.spectrum(ofFreeOnes(model_.columnNorms()), cutoff()); }

  /// To the tolerance, or as far as the parameters can be rounded. Steps beyond that would only pick out a
  /// place where the residuals' rounding happens to be low.
  bool hasConverged() const {
    const Spectrum spectrum = ownSpectrum();
    if (spectrum.removable() <= options_.tolerance * normOf(values_)) return true;
    return spectrum.removable() <= epsilon_ * normOf(timesEach(place_, spectrum.units)) &&
           isNear(spectrum, std::sqrt(epsilon_));
  }

  /// Where no step helps: whether what is left could be the rounding of the residuals, or the error of a
  /// solver in them.
  bool isWithinNoise() const {
    const Spectrum spectrum = ownSpectrum();
    const double norm = normOf(values_);
    const double small = std::max(std::sqrt(epsilon_), 1e-6);
    const double standardError = norm / std::sqrt(static_cast<double>(values_.size()));
    if (spectrum.removable() <= std::max(0.01 * standardError, small * norm)) return true;
    if (largestOf(place_) <= small * largestOf(firstPlace_) &&
        norm <= epsilon_ * normOf(timesEach(firstPlace_, spectrum.units)))
      return true;  // a zero of the residuals at the origin
    if (spectrum.removable() <= small * normOf(timesEach(place_, spectrum.units)) &&
        isNear(spectrum, 100 * small))
      return true;

    // A minimum at which the Jacobian is singular.
    const Vector gradient = model_.gradient();
    for (std::size_t i = 0; i < gradient.size(); ++i) {
      if (std::abs(gradient[i]) > small * norm * spectrum.units[i] && spectrum.units[i] != 0) return false;
    }
    return std::ssize(spectrum.values) == std::ssize(values_);
  }

  /// Whether the Gauss-Newton step is at most this share of each parameter, or of its square times the
  /// largest.
  bool isNear(const Spectrum& spectrum, double share) const {
    const double floor = share * largestOf(place_);
    return std::ranges::equal(
        spectrum.step(std::numeric_limits<double>::infinity()), place_,
        [&](double step, double x) { return std::abs(step) <= share * (std::abs(x) + floor); });
  }

  /// The best step within the radius that takes no parameter outwards from a bound.
  Vector stepWithin(Spectrum& spectrum) const {
    for (;;) {
      Vector step = spectrum.step(radius_);
      Vector units = spectrum.units;
      for (std::size_t i = 0; i < step.size(); ++i) {
        if (step[i] != 0 && unknowns_.isBlocked(i, place_, step[i])) units[i] = 0;
      }
      if (units == spectrum.units) return step;
      spectrum = model_.spectrum(units, std::numeric_limits<double>::epsilon());
    }
  }

  /// Moves to a lower place, unless the region has to shrink until a step's gain is lost in rounding.
  bool descend() {
    std::ranges::transform(units_, model_.columnNorms(), units_.begin(),
                           [](double a, double b) { return std::max(a, b); });
    const Spectrum free = model_.spectrum(ofFreeOnes(units_), std::max(100 * epsilon_, solversError_));
    constexpr int mostHalvings = 200;
    for (int halving = 0; halving < mostHalvings; ++halving) {
      Spectrum spectrum = free;
      const Vector whole = stepWithin(spectrum);
      const double length = normOf(timesEach(whole, units_));
      Vector trial = place_;
      addMultiple(trial, 1, whole);
      trial = unknowns_.moveTo(trial);
      const bool mayGain = model_.decrease(whole) > epsilon_ * dot(values_, values_);
      if (!mayGain || trial == place_) return false;

      const double gain = tryPlace(trial);
      radius_ = gain < 0.25   ? 0.5 * std::min(radius_, length)
                : gain > 0.75 ? std::max(radius_, 2 * length)
                              : radius_;
      if (gain > 0) return true;
    }
    return false;
  }

  /// The decrease at `trial`, where the vars are, as a share of the model's. It moves there, or else returns
  /// 0.
  double tryPlace(const Vector& trial) {
    Vector step = trial;
    addMultiple(step, -1, place_);
    const double promised = model_.decrease(step);
    if (promised <= 0) return 0;
    std::optional<Vector> values = ifDefined([&] { return function_.values(); });
    if (!values) return 0;
    double decrease = 0;
    for (std::size_t i = 0; i < values_.size(); ++i)
      decrease += (values_[i] - (*values)[i]) * (values_[i] + (*values)[i]);
    const bool isLower = decrease > 1e-4 * promised;
    if (!isLower) return 0;
    std::optional<LinearModel> model = ifDefined([&] { return function_.model(); });
    if (!model || !model->isFinite()) return 0;
    place_ = trial;
    values_ = std::move(*values);
    model_ = std::move(*model);
    return decrease / promised;
  }

  const Unknowns& unknowns_;
  const LeastSquaresOptions& options_;
  double epsilon_, solversError_;
  Residuals function_;
  Vector place_, values_;
  RestoredPlace restored_;
  Vector firstPlace_, firstNorms_;
  LinearModel model_;
  Vector units_;
  double radius_ = 0;
  int iterations_ = 0;
};

}  // namespace

LeastSquaresResult fitLeastSquares(const Argument& residuals, const Arrays& feeds,
                                   const LeastSquaresOptions& options) {
  // The Jacobian's nodes are of no use afterwards, so they are not committed.
  const CallSite site{"fitLeastSquares", residuals.location()};
  return located(site, [&] {
    const Transaction uncommitted(graphOf(residuals), site);
    requireAtLeast("maxIterations", options.maxIterations, 0);
    requireBelowOne("tolerance", options.tolerance);
    requireNonNegative("noise", options.noise.value_or(0));
    SDVariables variables = variablesToTrain(residuals, options.variables);
    if (!options.variables.list())
      std::ranges::sort(variables, {}, [](In each) { return Access::variable(each).id; });
    const Unknowns unknowns(variables, options.bounds);
    constexpr std::size_t most = 4096;
    if (unknowns.size() > most)
      fail("it takes at most {} parameters, not {}; use fitLbfgs, or Ceres for a sparse problem", most,
           unknowns.size());
    return Marquardt(residuals, feeds, unknowns, options).fit();
  });
}

}  // namespace dodiff
