// The gradient of an ODE, by its adjoint. From the last time back to the first,
//
//   a' = -a ∂f/∂y      q' = -a ∂f/∂θ
//
// where a jumps by the state's gradient at each of the times. Then a is the gradient of the initial state,
// and q that of θ. The adjoint chooses its own steps, since the forward ones can be far too long for it, as
// at an equilibrium. It reads y from the curves of the forward steps, because y is unstable backwards. Those
// steps are taken again in blocks, from checkpoints.

#include <cmath>
#include <limits>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/rule_ops.hpp"
#include "linalg/array/epsilon.hpp"
#include "ode/ode_problem.hpp"

namespace dodiff::detail {
namespace {

class Adjoint {
 public:
  /// The adjoint is linear, so it is solved for a gradient whose largest element is 1.
  explicit Adjoint(const Problem& problem)
      : problem_(problem), ode_(problem), scale_(wide(largestOf(problem.inputs[2]))) {
    jumps_ = where(logicalAnd(scale_ > 0, isFinite(scale_)), wide(problem.inputs[2]) / scale_, 0);
    for (const std::size_t place : wantedCaptures(problem)) {
      const Input capture(problem.captures[place]);
      if (!types::floating.has(capture.dataType))
        fail("it has no gradient in {}, which is {}", capture, capture.dataType);
      wanted_.add(problem.inputs.size() + place);
      parameters_.push_back(wide(problem.captures[place]));
    }
    // A gradient is small enough to neglect if it moves the loss by less than any state's own error does, or
    // than rounding.
    const double relative = ode_.system.relativeTolerance;
    const SDVariable sizes = abs(wide(problem.hints[1])) + ode_.system.absoluteTolerances[0] / relative;
    const SDVariable largest = largestOf(jumps_ * sizes);
    const SDVariable smallest = minimum(min(where(jumps_ != 0, sizes, largest)), largest);
    const SDVariable loss = maximum(0.01 * relative * smallest, 10 * epsilonOf(ode_.type) * largest);
    const double least = std::numeric_limits<double>::min();
    tolerances_ = {loss / maximum(largestOf(sizes), least) + least};
    for (In parameter : parameters_) tolerances_.push_back(loss / maximum(abs(parameter), 1) + least);
    mostSteps_ = 2 * (ode_.maxSteps + sizeAt(ode_.times, 0));
  }

  SDVariables gradients() const {
    SDVariables state = {ode_.end,
                         ode_.end - ode_.start.t,
                         ode_.start.count,
                         sizeAt(ode_.times, 0) - 1,
                         ode_.end == ode_.end,
                         zerosLike(ode_.start.y[0])};
    for (In parameter : parameters_) state.push_back(zerosLike(parameter));
    state = overAllSteps(state);
    SDVariables results(state.begin() + FirstPart, state.end());
    results[0] += sum(where(spread(ode_.times == ode_.start.t, jumps_, 0), jumps_, 0), 0);
    const std::vector<std::size_t> places = wantedCaptures(problem_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const SDVariable gradient =
          inType(results[i] * scale_, i == 0 ? ode_.type : problem_.captures[places[i - 1]].dataType());
      results[i] =
          ode_.reaching(ode_.start.t, state[Now], state[Count], mostSteps_, gradient, "the gradient's");
    }
    return results;
  }

 private:
  /// The state of the backward loops. `Jump` is the place of the latest time whose jump is still to come.
  enum : std::uint8_t { Now, Length, Count, Jump, IsSound, FirstPart };

  static SDVariable wide(In x) { return inType(x, DataType::Float64); }

  SDVariables overAllSteps(const SDVariables& state) const {
    constexpr int spare = 2;  // steps past the end change nothing
    const auto block =
        static_cast<std::int64_t>(std::ceil(std::sqrt(static_cast<double>(ode_.maxSteps + spare))));
    const SDVariable total = problem_.hints[2] + spare;
    const SDVariable blocks = (total + (block - 1)) / block;
    const auto advanced = [&](const SDVariables& s) {
      return Advance(ode_.system, Cursor::of(s, 1), ode_.end).cursor;
    };

    const auto toNextCheckpoint = [&](const SDVariables& from, const SDVariables&) {
      const SDVariable next = Cursor::of(from, 1).count + block;
      const auto goesOn = [&](const SDVariables& s) {
        return logicalAnd(Cursor::of(s, 1).count < next, next < total);
      };
      return Scanned{whileLoop(from, goesOn, [&](const SDVariables& s) { return advanced(s).list(); }), from};
    };
    const auto recorded = [&](const SDVariables& s, const SDVariables&) {
      const Cursor from = Cursor::of(s, 1);
      const Cursor to = advanced(s);
      return Scanned{to.list(), {from.t, to.t, from.y[0], from.slopes[0]}};
    };
    const auto overBlock = [&](const SDVariables& later, const SDVariables& checkpoint) {
      const SDVariable trips = minimum(total - Cursor::of(checkpoint, 1).count, block);
      const SDVariables steps = scanSome(trips, checkpoint, {}, recorded, {.length = block}).outputs;
      const auto back = [&](const SDVariables& s, const SDVariables& step) {
        return Scanned{overStep(s, step)};
      };
      return scanSome(trips, later, steps, back, {.reverse = true});
    };
    const SDVariables checkpoints =
        scanSome(blocks, ode_.start.list(), {}, toNextCheckpoint, {.length = block}).outputs;
    return scanSome(blocks, state, checkpoints, overBlock, {.reverse = true}).carry;
  }

  /// Back over a forward step, from one jump to the next. `step` is its two times, and the state and the
  /// slope at the first.
  SDVariables overStep(const SDVariables& state, const SDVariables& step) const {
    In first = step[0];
    const SDVariable length = step[1] - first;
    const Curve curve = attemptStep(ode_.system, first, length, {step[2]}, {step[3]}).curve;
    const auto goesOn = [&](const SDVariables& s) {
      return logicalAnd(s[IsSound], logicalAnd(s[Now] > first, s[Now] <= step[1]));
    };
    const auto toNextJump = [&](const SDVariables& s) {
      SDVariables parts(s.begin() + FirstPart, s.end());
      const SDVariable isDue = ode_.times[s[Jump]] >= s[Now];
      parts[0] += where(isDue, jumps_[s[Jump]], 0);
      const SDVariable jump = s[Jump] - cast(isDue, DataType::Int64);
      const SDVariable bottom = maximum(first, ode_.times[jump]);

      // Time is counted from the jump, so that a stiff adjoint can take steps that t itself is too large to
      // show.
      const auto slopes = [&](In elapsed, In a) {
        return slopesAt(s[Now] - elapsed, curve.at((s[Now] - first - elapsed) / length), a);
      };
      const OdeSystem system{slopes, tolerances_, ode_.system.relativeTolerance, ode_.system.isStiff, false};
      const SDVariable span = s[Now] - bottom;
      const SDVariable zero = scalarLike(span, 0);
      const Cursor last = across(system, {zero, s[Length], s[Count], parts, slopes(zero, parts[0])}, span);
      const SDVariable isSound = last.t == span;
      SDVariables next = {where(isSound, bottom, s[Now] - last.t), last.h, last.count, jump, isSound};
      next.insert(next.end(), last.y.begin(), last.y.end());
      return next;
    };
    return whileLoop(state, goesOn, toNextJump);
  }

  Cursor across(const OdeSystem& system, const Cursor& start, In span) const {
    const std::size_t parts = start.y.size();
    const auto goesOn = [&](const SDVariables& s) {
      const Cursor cursor = Cursor::of(s, parts);
      return logicalAnd(cursor.t < span, cursor.mayGoOn(mostSteps_));
    };
    const auto step = [&](const SDVariables& s) {
      return Advance(system, Cursor::of(s, parts), span).cursor.list();
    };
    return Cursor::of(whileLoop(start.list(), goesOn, step), parts);
  }

  SDVariables slopesAt(In t, In y, In a) const {
    Problem local = problem_.withStandIns(wanted_);
    local.inputs[0] = identityOf(inType(y, ode_.type));
    ArgSet all = wanted_;
    all.add(0);
    SDVariables slopes;
    for (In slope :
         gradientsIn(local, all, ode_.slopeWith(local, t, local.inputs[0]), inType(a, ode_.type))) {
      if (!slope.empty()) slopes.push_back(wide(slope));
    }
    return slopes;
  }

  const Problem& problem_;
  OrientedOde ode_;
  SDVariable scale_, jumps_, mostSteps_;
  ArgSet wanted_;
  SDVariables parameters_, tolerances_;
};

}  // namespace

std::vector<std::size_t> wantedCaptures(const Problem& gradient) {
  std::vector<std::size_t> places;
  for (const std::int64_t place : attribute<std::vector<std::int64_t>>(gradient.settings, "wanted")) {
    if (place < 0 || place >= std::ssize(gradient.captures)) fail("its arguments do not suit its attributes");
    places.push_back(static_cast<std::size_t>(place));
  }
  return places;
}

SDVariables solveAdjoint(const Problem& problem) { return Adjoint(problem).gradients(); }

}  // namespace dodiff::detail
