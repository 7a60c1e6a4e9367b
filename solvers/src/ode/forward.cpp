// The states of an ODE at the times that were asked for, from the curves of its steps.

#include <limits>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"
#include "ode/ode_problem.hpp"

namespace dodiff::detail {
namespace {

SDVariable risingTimes(In given, In direction) {
  const SDVariable times = direction * given;
  const SDVariable isInOrder = reduceAll(times[Slice{1}] >= times[Slice{0, -1}]);
  return unlessFailed(times, logicalAnd(isInOrder, reduceAll(isFinite(times))), direction,
                      "the times must be finite, and must all rise or all fall");
}

}  // namespace

OrientedOde::OrientedOde(const Problem& problem)
    : type(problem.inputs[0].dataType()), maxSteps(attribute<std::int64_t>(problem.settings, "maxSteps")) {
  if (maxSteps < 1 || maxSteps > mostOdeSteps)
    fail("maxSteps must be from 1 to {}, not {}", mostOdeSteps, maxSteps);
  const SDVariable given = inType(problem.inputs[1], DataType::Float64);
  direction = where(given[-1] < given[0], scalarLike(given, -1), 1);
  times = risingTimes(given, direction);
  end = times[-1];
  const auto slopes = [this, &problem](In t, In y) {
    return SDVariables{inType(slopeWith(problem, t, inType(y, type)), DataType::Float64)};
  };
  system = {slopes,
            {problem.hints[0] + std::numeric_limits<double>::min()},
            attribute<double>(problem.settings, "relativeTolerance"),
            attribute<bool>(problem.settings, "stiff"),
            true};
  const auto longest = attribute<double>(problem.settings, "longestStep");  // 0 for the default
  system.longestStep = maximum(longest > 0 ? scalarLike(end, longest) : (end - times[0]) / 32,
                               100 * std::numeric_limits<double>::epsilon() * largestOf(times));
  start = firstCursor(system, times[0], end, inType(problem.inputs[0], DataType::Float64));
}

SDVariable OrientedOde::slopeWith(const Problem& local, In t, In y) const {
  return inType(direction, type) * local.call(0, {inType(direction * t, type), y});
}

SDVariable OrientedOde::reaching(In target, In reached, In count, const Operand& most, In x,
                                 std::string_view whose) const {
  const std::string_view orStiff = system.isStiff ? "" : "if the system is stiff, set stiff; ";
  const SDVariable isThere = reached == target;
  const SDVariable time = direction * reached;
  const SDVariable counted =
      solvedIf(logicalOr(isThere, count < most), x,
               fmt::format("{} {{}} steps came only to t = {{}}; {}loosen the tolerances, or raise maxSteps",
                           whose, orStiff),
               {count, time});
  return solvedIf(
      isThere, counted,
      fmt::format("{} step collapsed at t = {{}}; {}look there for a solution that blows up, or a slope "
                  "that is not finite",
                  whose, orStiff),
      {time});
}

SDVariables solveForward(const Problem& problem) {
  const OrientedOde ode(problem);
  // The state is the cursor, and then the latest step's first time and its curve.
  const auto withCurve = [](const Cursor& cursor, In from, const Curve& curve) {
    SDVariables state = cursor.list();
    state.insert(state.end(), {from, curve.start});
    state.insert(state.end(), curve.terms.begin(), curve.terms.end());
    return state;
  };
  const auto advance = [&](const SDVariables& s) {
    const Cursor from = Cursor::of(s, 1);
    const Advance next(ode.system, from, ode.end);
    return withCurve(next.cursor, from.t, next.curve);
  };
  const auto stateAt = [&](const SDVariables& before, const SDVariables& time) {
    const auto goesOn = [&](const SDVariables& s) {
      const Cursor cursor = Cursor::of(s, 1);
      return logicalAnd(cursor.t < time[0], cursor.mayGoOn(ode.maxSteps));
    };
    const SDVariables after = whileLoop(before, goesOn, advance);
    const Cursor cursor = Cursor::of(after, 1);
    const auto step = std::span(after).last<6>();
    const Curve curve{step[1], {step[2], step[3], step[4], step[5]}};
    const SDVariable y =
        where(time[0] == cursor.t, cursor.y[0], curve.at((time[0] - step[0]) / (cursor.t - step[0])));
    return Scanned{after, {inType(y, ode.type)}};
  };
  In y = ode.start.y[0];
  const Scanned all = scan(withCurve(ode.start, ode.start.t, {y, {y, y, y, y}}), {ode.times}, stateAt);
  const Cursor last = Cursor::of(all.carry, 1);
  return {ode.reaching(ode.end, last.t, last.count, ode.maxSteps, all.outputs[0], "its"), last.count};
}

}  // namespace dodiff::detail
