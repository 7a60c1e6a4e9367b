#include "loop/finite_steps.hpp"

#include <algorithm>
#include <cmath>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/region.hpp"
#include "autodiff/required.hpp"
#include "linalg/array/real_parts.hpp"
#include "linalg/errors/fail.hpp"
#include "optimizers/update_rules.hpp"
#include "train/ranks.hpp"

namespace dodiff::detail {
namespace {

// With these and isModerate, a step is below 1e30. Even the largest Float32 absorbs that by rounding.
constexpr double largestSlope = 1e10;
constexpr double largestRate = 1e3;

// What the checks say, by which their errors are told from others.
constexpr const char* immoderate = "needs a careful step";
constexpr const char* badLoss = "is a loss that is not finite";
constexpr const char* badValue = "is a new value, so it must be finite";

bool isOf(const Error& error, std::string_view check) {
  return std::string_view(error.what()).find(check) != std::string_view::npos;
}

SDVariable isModerateStep(const Descent& descent, double weightDecay) {
  double decay = 0;
  for (const Updater& updater : descent.groups.updaters)
    decay = std::max(decay, decayOf(updater, weightDecay));
  std::map<DataType, SDVariable> squares;
  for (const Slope& slope : descent.slopes) {
    const SDVariable own = slope.total(
        [](const SDVariable& x) { return sum(square(types::complex.has(x.dataType()) ? abs(x) : x)); });
    SDVariable& total = squares[own.dataType()];
    total = total.empty() ? own : total + own;
  }
  SDVariable rate;
  for (const SDVariable& each : descent.rates) rate = rate.empty() ? abs(each) : maximum(rate, abs(each));
  SDVariable moderate = rate <= std::min(largestRate, 1 / decay);
  for (const auto& [type, total] : squares)
    moderate = logicalAnd(moderate, total < largestSlope * largestSlope);
  return moderate;
}

/// Whether the statistics that the outputs track stay finite.
SDVariable tracksFinite(const SDVariables& outputs) {
  Graph& graph = graphOf(outputs.front());
  SDVariable finite = graph.addConstant(NDArray::scalar(true));
  for (const Node* node : nodesOf({membersOf(graph, outputs)}, readsValue)) {
    if (!node->traits.tracksState) continue;
    const SDVariable state = node->op->arg(1);
    const SDVariable observed = node->op->arg(2);
    const SDVariable stays = reduceAll(logicalOr(isFinite(observed), logicalNot(isFinite(state))));
    finite = where(node->op->arg(3), logicalAnd(finite, stays), finite);
  }
  return finite;
}

/// An element that was not finite to begin with, as in a mask, may stay as it is.
SDVariable staysFinite(const SDVariable& old, const SDVariable& value) {
  return reduceAll(logicalOr(isFinite(value), logicalOr(value == old, isNaN(old))));
}

SDVariable staysFinite(const Update& update, const Descent& descent) {
  const auto ofWhole = [&] { return staysFinite(update.variable, update.value); };
  const auto found = descent.changedInRows.find(&Access::variable(update.variable));
  if (found == descent.changedInRows.end()) return ofWhole();
  const Slope& slope = descent.slopes[found->second];
  const auto ofRows = [&] {
    const SDVariable old = slope.rows.value().from(update.variable);
    return staysFinite(old, slope.rows.value().from(update.value));
  };
  return slope.either(ofRows, ofWhole);
}

/// Whether all that the spec writes does.
SDVariable staysFinite(const PlanSpec& spec, const Descent& descent) {
  SDVariables results = spec.outputs;
  for (const Update& update : spec.updates) results.push_back(update.value);
  SDVariable finite = tracksFinite(results);
  for (const Update& update : spec.updates) {
    if (types::differentiable.has(update.value.dataType()))
      finite = logicalAnd(finite, staysFinite(update, descent));
  }
  return finite;
}

PlanSpec withUpdatesOf(const Descent& descent, PlanSpec spec) {
  spec.updates.insert(spec.updates.begin(), descent.updates.begin(), descent.updates.end());
  return spec;
}

PlanSpec usualSpec(PlanSpec spec, const Descent& descent, double weightDecay) {
  const SDVariable isSound = logicalAnd(isModerateStep(descent, weightDecay), staysFinite(spec, descent));
  SDVariable& loss = spec.outputs.front();
  loss = required(loss, logicalAnd(isFinite(loss), isSound), immoderate);
  return withUpdatesOf(descent, spec);
}

PlanSpec carefulSpec(PlanSpec spec, const Descent& descent) {
  const SDVariable isSound = staysFinite(spec, descent);
  SDVariable& loss = spec.outputs.front();
  loss = required(required(loss, isFinite(loss), badLoss), isSound, badValue);
  return spec;
}

/// The message of the first node that makes a NaN or an infinity. The plan must be one that fails, or has no
/// update.
std::string firstNonFinite(SameDiff& sd, const PlanSpec& spec, const Repetition& earlier) {
  struct Restore {
    ~Restore() { graph.setNonFiniteCheck(before); }
    Graph& graph;
    bool before;
  };
  Graph& graph = Access::graph(sd);
  const auto lock = graph.lock();
  const Restore restore{graph, graph.checksNonFinite()};
  graph.setNonFiniteCheck(true);
  try {
    if (earlier) earlier();
    sd.compile(spec, {}).run();
  } catch (const SharedFailure&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
  return "a constant brings it in";
}

}  // namespace

FiniteSteps::FiniteSteps(SameDiff& sd, const PlanSpec& spec, const Descent& descent, double weightDecay)
    : loss_(spec.outputs.front()),
      isModerate_(std::ranges::all_of(descent.groups.updaters, isModerate)),
      usual_(sd, usualSpec(spec, descent, weightDecay)),
      careful_(sd, carefulSpec(withUpdatesOf(descent, spec), descent)) {
  for (const auto& [name, state] : descent.keeper.states()) states_.push_back(state);
}

bool FiniteSteps::statesAreModerate() const {
  return std::ranges::all_of(states_, [](const SDVariable& state) {
    return !types::differentiable.has(state.dataType()) ||
           readingParts(Access::variable(state).value, [](auto parts) {
             return std::ranges::count_if(parts, [](auto x) {
                      return std::abs(x) < decltype(x)(largestSlope);
                    }) == std::ssize(parts);
           });
  });
}

Plan& FiniteSteps::take(const Arrays& batch, const Repetition& earlier) {
  if (!mayBeQuick_) mayBeQuick_ = isModerate_ && statesAreModerate();
  if (*mayBeQuick_) {
    Plan& plan = usual_.planFor(batch);
    try {
      plan.run();
      return plan;
    } catch (const Error& error) {
      if (!isOf(error, immoderate)) throw;
    }
  }
  usual_.release();
  mayBeQuick_.reset();
  Plan& plan = careful_.planFor(batch);
  try {
    plan.run();
    return plan;
  } catch (const Error& error) {
    if (!isOf(error, badLoss) && !isOf(error, badValue)) throw;
    const PlanSpec spec = careful_.specFor(batch);
    if (isOf(error, badValue))
      fail("a new value of a var or a state is not finite, so the step was not taken: {}",
           firstNonFinite(loss_.sameDiff(), spec, earlier));
    const bool isNaN =
        std::isnan(evaluateReference({loss_}, spec.feeds, {*spec.training}).front().toDouble());
    fail("the loss is {}, so the step was not taken: {}", isNaN ? "NaN" : "infinite",
         firstNonFinite(loss_.sameDiff(), spec, earlier));
  }
}

void explainLoss(SameDiff& sd, const PlanSpec& spec, const Repetition& earlier) {
  fail("the loss is NaN: {}",
       firstNonFinite(sd, {.feeds = spec.feeds, .outputs = {spec.outputs.front()}}, earlier));
}

}  // namespace dodiff::detail
