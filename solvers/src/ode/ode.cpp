// The derivatives of an ODE, each of which is an ODE with its own error control.
//
// A tangent is the v of the larger system (y, v)' = (f, ∂f/∂y v + ∂f/∂θ dθ). A gradient is an ode_gradient
// node. Second derivatives commute, so the derivative of a gradient is the gradient of a tangent, and so on
// to every order.

#include "dodiff/solvers/ode.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/region.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/epsilon.hpp"
#include "ode/ode_problem.hpp"

namespace dodiff {
namespace detail {
namespace {

/// The places of an ode's inputs, and of the further one of an ode_gradient.
enum OdeInput : std::uint8_t { Initial, Times, Upstream };
constexpr std::size_t firstOdeCapture = 2;

/// The slope at each of the times.
SDVariable slopesAlong(const Problem& ode, In states) {
  const auto step = [&](const SDVariables&, const SDVariables& each) {
    return Scanned{{}, {ode.call(0, each)}};
  };
  return scan({}, {ode.inputs[Times], states}, step).outputs[0];
}

/// How far a tangent moves its variable: as a share of its size, or of 1.
SDVariable reachOf(In tangent, In variable) {
  return inType(largestOf(abs(tangent) / maximum(abs(variable), 1)), DataType::Float64);
}

/// The states' tangent. `given` are those of `ode.varying()`.
SDVariable tangentOfStates(const Problem& ode, const SDVariables& given) {
  In initial = ode.inputs[Initial];
  In times = ode.inputs[Times];
  SDVariable start = given[Initial].empty() ? zerosLike(initial) : given[Initial];
  if (!given[Times].empty()) start -= chain(given[Times][0], ode.call(0, {times[0], initial}));

  Problem joint{
      .inputs = {stackAlong({initial, start}), times}, .captures = ode.captures, .settings = ode.settings};
  SDVariable reach = reachOf(start, initial);
  ArgSet moving;
  for (std::size_t i = firstOdeCapture; i < given.size(); ++i) {
    if (given[i].empty()) continue;
    moving.add(i);
    joint.captures.push_back(given[i]);
    reach = maximum(reach, reachOf(given[i], ode.captures[i - firstOdeCapture]));
  }
  const SDVariable tolerance = broadcastTo(ode.hints[0], initial);
  joint.hints = {stackAlong({tolerance, tolerance * reach})};

  const auto slopes = [=](const SDVariables& arguments, const SDVariables& captures) {
    Problem local = ode;
    local.captures.assign(captures.begin(), captures.begin() + std::ssize(ode.captures));
    local = local.withStandIns(moving);
    SDVariables xs = {identityOf(arguments[1][0])};
    SDVariables tangents = {arguments[1][1]};
    for (std::size_t i = 0; i < ode.captures.size(); ++i) {
      if (moving.has(firstOdeCapture + i)) xs.push_back(local.captures[i]);
    }
    tangents.insert(tangents.end(), captures.begin() + std::ssize(ode.captures), captures.end());
    const SDVariable slope = local.call(0, {arguments[0], xs[0]});
    return stackAlong({slope, jvp(slope, xs, tangents)});
  };
  joint.functions = {{{ode.functions[0].likes[0], joint.inputs[Initial]}, slopes}};
  const SDVariable both = addSolver(odeSolver, joint)[0];
  SDVariable tangent = both[{Slice{}, 1}];
  if (given[Times].empty()) return tangent;
  return tangent + chain(spread(given[Times], tangent, 0), slopesAlong(ode, both[{Slice{}, 0}]));
}

SDVariables odeTangents(const Problem& ode, const SDVariables& given) {
  return {tangentOfStates(ode, given)};
}

SDVariables odeGradients(const Problem& ode, const SDVariables& results, const SDVariables& upstream,
                         const ArgSet& wanted) {
  if (upstream[0].empty() || results.size() != 2) return {};
  Problem adjoint = ode;
  adjoint.hints.insert(adjoint.hints.end(), results.begin(), results.end());
  adjoint.inputs.push_back(upstream[0]);
  std::vector<std::int64_t> places;
  for (std::size_t i = 0; i < ode.captures.size(); ++i) {
    if (wanted.has(firstOdeCapture + i)) places.push_back(static_cast<std::int64_t>(i));
  }
  adjoint.settings["wanted"] = places;
  const SDVariables solved = addSolver(odeGradientSolver, adjoint);

  SDVariables gradients(ode.varying().size());
  gradients[Initial] = solved[0];
  for (std::size_t i = 0; i < places.size(); ++i) gradients[firstOdeCapture + places[i]] = solved[i + 1];
  if (!wanted.has(Times)) return gradients;
  // A later time moves its own state along its slope. The first moves all of them, as the initial state
  // would.
  const SDVariable slopes = slopesAlong(ode, results[0]);
  const SDVariable own = collect(chain(upstream[0], slopes), ode.inputs[Times], 0);
  gradients[Times] = scatterAdd(own, NDArray::scalar(0), -sum(chain(solved[0], slopes[0])));
  return gradients;
}

/// The ode of which this is the gradient.
Problem odeBehind(Problem gradient) {
  gradient.hints.resize(1);
  gradient.inputs.resize(firstOdeCapture);
  gradient.settings.erase("wanted");
  return gradient;
}

/// The places in the ode's `varying()` that its gradient's results belong to.
std::vector<std::size_t> placesOfResults(const Problem& gradient) {
  std::vector<std::size_t> places = {Initial};
  for (const std::size_t capture : wantedCaptures(gradient)) places.push_back(firstOdeCapture + capture);
  return places;
}

SDVariables gradientsOfGradient(const Problem& gradient, const SDVariables& /*results*/,
                                const SDVariables& upstream, const ArgSet& wanted) {
  const Problem ode = odeBehind(gradient);
  const std::vector<std::size_t> places = placesOfResults(gradient);
  if (places.size() != upstream.size()) fail("its arguments do not suit its attributes");
  SDVariables tangents(ode.varying().size());
  for (std::size_t i = 0; i < places.size(); ++i) tangents[places[i]] = upstream[i];
  ArgSet ofOde;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (wanted.has(i < Upstream ? i : i + 1)) ofOde.add(i);
  }
  const Problem local = ode.withStandIns(ofOde);
  const SDVariable moved = tangentOfStates(local, tangents);
  SDVariables gradients = gradientsIn(local, ofOde, moved, gradient.inputs[Upstream]);
  gradients.insert(gradients.begin() + Upstream, moved);
  return gradients;
}

SDVariables tangentsOfGradient(const Problem& gradient, const SDVariables& given) {
  const std::vector<std::size_t> places = placesOfResults(gradient);
  ArgSet wanted;
  for (const std::size_t place : places) wanted.add(place);
  const Problem local = odeBehind(gradient).withStandIns(wanted);
  SDVariables ofOde = given;
  ofOde.erase(ofOde.begin() + Upstream);

  SDVariable total = scalarLike(local.inputs[Initial], 0);
  if (!placesOfGiven(ofOde).empty()) total += sum(tangentOfStates(local, ofOde) * gradient.inputs[Upstream]);
  if (!given[Upstream].empty()) total += sum(addSolver(odeSolver, local)[0] * given[Upstream]);
  const SDVariables all = gradientsIn(local, wanted, total, onesLike(total));
  SDVariables tangents;
  for (const std::size_t place : places) tangents.push_back(all[place]);
  return tangents;
}

void checkOde(In initial, In times, const OdeAttrs& attrs) {
  const Input state(initial, "the initial state");
  const Input given(times, "times");
  state.requireType(types::floating);
  given.requireSameTypeAs(state);
  given.requireRank(1);
  if (given.shape[0] == 0) fail("{} is empty, but its first element is the time of the initial state", given);
  const double least = epsilonOf(state.dataType);
  if (std::isnan(attrs.relativeTolerance) || attrs.relativeTolerance < least || attrs.relativeTolerance >= 1)
    fail("in {}, relativeTolerance must be from {:.2g} up to 1, not {}", state.dataType, least,
         attrs.relativeTolerance);
  if (const double longest = attrs.longestStep.value_or(1); std::isnan(longest) || longest <= 0)
    fail("longestStep must be positive, not {}", longest);
  if (!std::isfinite(attrs.absoluteTolerance) || attrs.absoluteTolerance < 0)
    fail("absoluteTolerance must be finite and at least 0, not {}", attrs.absoluteTolerance);
}

}  // namespace

const Solver odeSolver = {"ode", 1, 2, solveForward, odeGradients, odeTangents};
const Solver odeGradientSolver = {"ode_gradient",    3, 3, solveAdjoint, gradientsOfGradient,
                                  tangentsOfGradient};

}  // namespace detail

using namespace detail;

SDVariable solveOde(const Companion& initial, const Companion& times,
                    const std::function<SDVariable(const SDVariable&, const SDVariable&)>& slope,
                    const OdeAttrs& attrs) {
  const CallSite site{"solveOde", initial.variable().location()};
  Graph& graph = *located(site, [&] { return &graphAmong(std::array{initial, times}); });
  return withUsersFunctions(graph, [&] {
    Problem problem = buildOn<2>(site.function, {initial, times}, [&](In y, In t) {
      if (!slope) fail("a function is empty");
      checkOde(y, Access::handle(graph.member(t)), attrs);
      return Problem{.hints = {scalarIn(graph, DataType::Float64, attrs.absoluteTolerance)},
                     .inputs = {y, t},
                     .settings = {{"relativeTolerance", attrs.relativeTolerance},
                                  {"stiff", attrs.stiff},
                                  {"maxSteps", attrs.maxSteps},
                                  {"longestStep", std::min(attrs.longestStep.value_or(0),
                                                           std::numeric_limits<double>::max())}}};
    });
    In y = problem.inputs[Initial];
    problem.trace(site, {scalarLike(y, 0), y}, [&](const SDVariables& at) {
      return returned(site, slope(at[0], at[1]), at[1], "the slope");
    });
    return build(site, graph, [&] { return addSolver(odeSolver, problem)[0]; });
  });
}

}  // namespace dodiff
