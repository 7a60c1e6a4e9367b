#include "optimizers/descent.hpp"

#include <algorithm>
#include <tuple>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/fingerprint.hpp"
#include "linalg/errors/settings.hpp"
#include "optimizers/clipping.hpp"
#include "optimizers/schedule_trial.hpp"
#include "optimizers/trained_variables.hpp"
#include "optimizers/update_rules.hpp"
#include "solvers/chosen_variables.hpp"

namespace dodiff::detail {
namespace {

SDVariable penalized(SDVariable slope, const SDVariable& w, const MinimizeOptions& options) {
  if (options.l1 != 0) slope += options.l1 * byParts([](const SDVariable& x) { return sign(x); }, w);
  if (options.l2 != 0) slope += options.l2 * w;
  return slope;
}

/// The vars that are to take lazy steps. The loss is empty where the gradients are the user's own.
VariableSet lazyAmong(const SDVariables& variables, const SDVariables& slopes, const SDVariable& loss) {
  const VariableSet tables = loss.empty() ? VariableSet() : onlyGathered(loss);
  VariableSet lazy;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Variable* table = &Access::variable(variables[i]);
    if (loss.empty() ? !isInRows(slopes[i]) : !tables.contains(table)) continue;
    if (!isInRows(slopes[i]) || hasPaddedRows(slopes[i])) {
      fail(
          "lazy is set, but the rows of \"{}\" that a step reads are not known. Gather them along one axis, "
          "and before the loop or the branch that reads them",
          table->name);
    }
    lazy.insert(table);
  }
  if (lazy.empty())
    fail("lazy is set, but no trained var is read by gather alone, so there are no rows to skip");
  return lazy;
}

/// Adds the step of one var, whose slope is the descent's last.
void addVar(Descent& descent, const SDVariable& w, const Updater& updater, const MinimizeOptions& penalties,
            VarChange asked, const StateSource& states) {
  Slope& slope = descent.slopes.back();
  std::vector<Update> inRows;
  std::vector<Update> inWhole;
  SDVariable& rate = descent.rates.emplace_back();
  if (!slope.whole.empty()) {
    asked.whole = slope.whole = penalized(slope.whole, w, penalties);
    std::tie(inWhole, rate) = addStep(updater, w, asked, states);
  }
  if (slope.rows) {
    const bool isPenalized = penalties.l1 != 0 || penalties.l2 != 0;
    const bool restStays = asked.isLazy || (restsOnZero(updater) && asked.decay == 0 && !isPenalized);
    slope.rows->slopes = penalized(slope.rows->slopes, slope.rows->from(w), penalties);
    asked.rows = &*slope.rows;
    asked.whole = restStays ? SDVariable() : penalized(zerosLike(w), w, penalties);
    if (isPenalized) slope.rest = asked.whole;
    std::tie(inRows, rate) = addStep(updater, w, asked, states);
    for (std::size_t i = 0; i < inRows.size() && restStays; ++i)
      descent.changedInRows.emplace(&Access::variable(inRows[i].variable), descent.slopes.size() - 1);
  }
  for (std::size_t i = 0; i < std::max(inRows.size(), inWhole.size()); ++i) {
    descent.updates.push_back(
        {(slope.rows ? inRows : inWhole)[i].variable,
         slope.either([&] { return inRows[i].value; }, [&] { return inWhole[i].value; })});
  }
}

std::int64_t countIn(const Variable& counter) { return counter.value.item<std::int64_t>(); }

/// `owners` tell each var's optimiser from others, unless the options name it.
Descent descendFor(const std::vector<Purpose>& owners, const SDVariables& variables,
                   const SDVariables& gradients, const Updater& updater, const MinimizeOptions& options,
                   const VariableSet& lazy, const SDVariable& rateFactor = {}) {
  const UpdaterGroups groups(variables, updater, options.groups);
  requireNonNegative("l1", options.l1);
  requireNonNegative("l2", options.l2);
  requireNonNegative("weightDecay", options.weightDecay);
  Graph& graph = graphOf(variables.front());
  VariableSet regularized;
  for (const Variable* variable : membersOf(graph, options.regularized.list().value_or(variables))) {
    if (variable->kind != VariableType::Variable)
      fail("\"{}\" is not a var, so it cannot be regularized", variable->name);
    regularized.insert(variable);
  }

  const auto isLazy = [&](std::size_t i) { return lazy.contains(&Access::variable(variables[i])); };
  std::vector<Slope> slopes;
  for (std::size_t i = 0; i < variables.size(); ++i) slopes.emplace_back(gradients[i], isLazy(i));
  if (options.clipValue) clipByValue(slopes, *options.clipValue);
  if (options.clipNorm) clipByNorm(slopes, *options.clipNorm);
  std::vector<std::string> descriptions;
  for (const Updater& each : groups.updaters) descriptions.push_back(describe(each, graph));
  const MinimizeOptions none;
  Descent descent{variables, groups, {}, {}, {}, StateKeeper(options.name)};
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const SDVariable& w = variables[i];
    const Updater& own = groups.updaters[groups.places[i]];
    const std::string& settings = descriptions[groups.places[i]];
    const auto isUnderWay = [&](const Variable& counter) {
      return !isSpent(scheduleOf(own), graph, countIn(counter));
    };
    const Purpose owner = options.name.empty() ? owners[i] : Purpose{hashed(0, options.name)};
    const auto states = [&](UpdaterState which, const TensorType& type) {
      if (which != UpdaterState::ScheduleStep) return descent.keeper.stateOf(w, which, type, owner);
      Purpose counting{hashed(owner.owner, settings)};
      if (owner.kin) counting.kin = hashed(*owner.kin, settings);
      return descent.keeper.stateOf(w, which, type, counting, isUnderWay);
    };
    const bool isRegularized = regularized.contains(&Access::variable(w));
    descent.slopes.push_back(std::move(slopes[i]));
    const double decay = isRegularized ? decayOf(own, options.weightDecay) : 0;
    addVar(descent, w, own, isRegularized ? options : none,
           {.decay = decay, .isLazy = isLazy(i), .rateFactor = rateFactor}, states);
  }
  return descent;
}

/// A loss is summed anyway, so it is the same loss with or without a sum around it.
const Variable* withoutOuterSums(const Variable* loss) {
  for (const Node* node = loss->creator; node != nullptr && node->traits.builtIn; node = loss->creator) {
    if (node->op->opName() != "reduce_sum" && node->op->opName() != "identity") break;
    loss = node->inputs[0];
  }
  return loss;
}

Purpose purposeOf(const SDVariable& loss, bool isOfFit) {
  const Variable* summed = withoutOuterSums(&Access::variable(loss));
  Purpose owner{Fingerprints().of(summed)};
  if (isOfFit) owner.kin = Fingerprints(Fingerprints::Constants::ByType).of(summed);
  return owner;
}

}  // namespace

Descent descend(const SDVariable& loss, const Updater& updater, const MinimizeOptions& options,
                const std::optional<OfFit>& ofFit) {
  const SDVariables variables = variablesToTrain(loss, options.variables);
  const Purpose owner = purposeOf(loss, ofFit.has_value());
  auto [rateFactor, slopes] = ofFit.value_or(OfFit());
  if (slopes.empty()) slopes = gradients(loss, variables);
  return descendFor(std::vector(variables.size(), owner), variables, slopes, updater, options,
                    options.lazy ? lazyAmong(variables, slopes, loss) : VariableSet(), rateFactor);
}

Descent descend(const SDVariables& variables, const SDVariables& gradients, const Updater& updater,
                const MinimizeOptions& options) {
  Fingerprints fingerprints;
  std::vector<Purpose> owners;
  for (const SDVariable& gradient : gradients)
    owners.push_back({fingerprints.of(&Access::variable(gradient))});
  return descendFor(owners, variables, gradients, updater, options,
                    options.lazy ? lazyAmong(variables, gradients, {}) : VariableSet());
}

std::vector<std::pair<std::string, TensorType>> statesMissingFor(const SDVariable& loss,
                                                                 const Updater& updater,
                                                                 const MinimizeOptions& options) {
  const Graph& graph = graphOf(loss);
  const std::size_t first = graph.variables().size();
  const SDVariables variables = variablesToTrain(loss, options.variables);
  // No state depends on what a gradient is, so each var stands in for its own.
  descendFor(std::vector(variables.size(), purposeOf(loss, true)), variables, variables, updater, options,
             {});
  std::vector<std::pair<std::string, TensorType>> states;
  for (const auto& variable : std::span(graph.variables()).subspan(first)) {
    if (isWritable(*variable) && namesUpdaterState(variable->name))
      states.emplace_back(variable->name, variable->type);
  }
  return states;
}

std::optional<std::int64_t> stepsOfSpentSchedule(const Descent& descent) {
  const auto& [updaters, places] = descent.groups;
  std::vector<std::int64_t> steps(updaters.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (!scheduleOf(updaters[places[i]])) return std::nullopt;
    const SDVariable& counter = descent.keeper.states().at(descent.variables[i].name() +
                                                           std::string(suffixOf(UpdaterState::ScheduleStep)));
    steps[places[i]] = std::max(steps[places[i]], countIn(Access::variable(counter)));
  }
  for (std::size_t group = 0; group < updaters.size(); ++group) {
    if (!isSpent(scheduleOf(updaters[group]), graphOf(descent.variables.front()), steps[group]))
      return std::nullopt;
  }
  return std::ranges::max(steps);
}

void requireUnspent(const Descent& descent) {
  const std::optional<std::int64_t> steps = stepsOfSpentSchedule(descent);
  if (!steps) return;
  fail(
      "the schedule has ended: after the {} steps that it has taken, its rate stays 0, so nothing would be "
      "learnt. Give the updater a longer or another schedule, which starts from its own step 0, or call "
      "resetUpdaters to run this one again",
      *steps);
}

}  // namespace dodiff::detail
