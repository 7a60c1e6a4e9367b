#include "checkpoints/model_record.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "autodiff/fingerprint.hpp"
#include "checkpoints/assignment.hpp"
#include "checkpoints/progress.hpp"
#include "io/listing.hpp"
#include "linalg/errors/error_context.hpp"
#include "optimizers/update_rules.hpp"

namespace dodiff::detail {
namespace {

using Names = std::vector<std::string>;

Names sortedNames(const SDVariables& variables) {
  Names names;
  for (const SDVariable& variable : variables) names.push_back(variable.name());
  std::ranges::sort(names);
  return names;
}

Names without(const Names& names, const Names& others) {
  Names rest;
  std::ranges::set_difference(names, others, std::back_inserter(rest));
  return rest;
}

std::string describe(const TrainingConfig& config, Graph& graph) {
  const MinimizeOptions& options = config.minimize;
  std::string text = describe(config.updater, graph);
  if (options.clipValue) text += fmt::format(", clipValue {}", *options.clipValue);
  if (options.clipNorm) text += fmt::format(", clipNorm {}", *options.clipNorm);
  for (const auto& [name, value] :
       {std::pair("l1", options.l1), {"l2", options.l2}, {"weightDecay", options.weightDecay}}) {
    if (value != 0) text += fmt::format(", {} {}", name, value);
  }
  for (const UpdaterGroup& group : options.groups) {
    text += ", a group of " + listing(sortedNames(group.variables));
    if (group.updater) text += " with " + describe(*group.updater, graph);
    if (group.learningRate) text += fmt::format(" at learningRate {}", *group.learningRate);
  }
  Fingerprints fingerprints;
  for (const auto& [variable, value] : config.updates)
    text += fmt::format(", an update of {:?} to #{:016x}", graph.member(variable).name,
                        fingerprints.of(&graph.member(value)));
  if (options.lazy) text += ", lazy";
  if (const auto& some = options.regularized.list()) text += ", regularized " + listing(sortedNames(*some));
  return config.training ? text : text + ", training false";
}

[[noreturn]] void failOnUntrained(const Names& names) {
  fail("it is of a run with other values of weights that are not trained: {}", listing(names));
}

}  // namespace

ModelRecord::ModelRecord(SameDiff& sd, SDVariables losses, const Descent& descent,
                         const TrainingConfig& config, std::size_t usersVariables)
    : sd_(sd),
      losses_(std::move(losses)),
      descent_(descent),
      config_(config),
      usersVariables_(usersVariables) {
  if (!mayBeSaved(config)) return;
  Graph& graph = Access::graph(sd);
  updater_ = describe(config, graph);
  start_ = checksumOfTrained();
  takesOwnOp_ = takesOwnOp(losses_);
  const VariableList trained = membersOf(graph, descent.variables);
  VariableSet seen(trained.begin(), trained.end());
  for (const Node* node : nodesOf({membersOf(graph, losses_)}, readsValue)) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const Variable* input = node->inputs[i];
      if (isWritable(*input) && input != graph.runContext().runs && readsValue(*node, i) &&
          seen.insert(input).second)
        untrained_[input->name] = checksumOf(input->value);
    }
  }
}

void ModelRecord::noteBatch(const Arrays& batch) {
  if (!takesOwnOp_ || firstBatch_) return;
  Arrays& kept = firstBatch_.emplace();
  for (const Arrays* arrays : {&config_.feeds, &batch}) {
    for (const auto& [name, array] : *arrays) kept[name] = array.dup();
  }
}

std::int64_t ModelRecord::fingerprint() const {
  Fingerprints fingerprints;
  std::uint64_t hash = 0;
  for (const SDVariable& loss : losses_) hash = hashed(hash ^ fingerprints.of(&Access::variable(loss)), {});
  return static_cast<std::int64_t>(hash);
}

std::int64_t ModelRecord::checksumOfTrained() const {
  Arrays values;
  for (const SDVariable& variable : descent_.variables)
    values.emplace(variable.name(), Access::variable(variable).value);
  return crcOf(values);
}

void ModelRecord::write(Fields& fields) const {
  std::vector<std::int64_t> places;
  for (const SDVariable& loss : losses_)
    places.push_back(static_cast<std::int64_t>(Access::variable(loss).id));
  fields.set("losses", places);
  fields.set("fingerprint", fingerprint());
  if (start_ >= 0) fields.set("start", start_);
  fields.set("updater", Names{updater_});
  fields.set("trained", sortedNames(descent_.variables));
  Names states;
  for (const auto& [plainName, state] : descent_.keeper.states())
    states.insert(states.end(), {plainName, state.name()});
  fields.set("states", states);
  for (const auto& [name, checksum] : untrained_) fields.set("untrained/" + name, checksum);
  const auto isAsItWas = [&](const auto& feed) {
    return checksumOf(feed.second) == checksumOf(firstBatch_->at(feed.first));
  };
  if (firstBatch_ && std::ranges::all_of(config_.feeds, isAsItWas))
    fields.set("firstLoss", NDArray::scalar(wideValueOf(losses_, *firstBatch_)));
}

/// One that has changed during the run, as running statistics do, is restored like any other.
void ModelRecord::requireSameUntrained(const Arrays& arrays, const Fields& fields) {
  Names changed;
  for (auto& [name, checksum] : untrained_) {
    if (!fields.has("untrained/" + name) || !arrays.contains(name)) continue;
    const std::int64_t atStart = fields.number("untrained/" + name);
    if (checksum != atStart && checksumOf(arrays.at(name)) == atStart) changed.push_back(name);
    checksum = atStart;
  }
  if (!changed.empty()) failOnUntrained(changed);
}

/// A checkpoint of release 0.1 shows only which vars were frozen.
void ModelRecord::requireSameFrozen(const SameDiff& saved) const {
  Names changed;
  for (const auto& theirs : Access::graph(saved).variables()) {
    const Variable* ours = Access::graph(sd_).find(theirs->name);
    if (ours == nullptr || theirs->kind != VariableType::Variable) continue;
    const bool isRead = untrained_.contains(ours->name);
    if (ours->frozen != theirs->frozen && (isRead || theirs->frozen))
      fail("it is of a run in which \"{}\" was {}frozen", ours->name, theirs->frozen ? "" : "not ");
    if (theirs->frozen && isRead && untrained_.at(ours->name) != checksumOf(theirs->value))
      changed.push_back(ours->name);
  }
  if (!changed.empty()) failOnUntrained(changed);
}

/// This run's updater takes the states of the checkpoint's, whatever either calls them.
void ModelRecord::assign(Arrays arrays, const Fields& fields) const {
  const Graph& graph = Access::graph(sd_);
  std::erase_if(arrays, [&](const auto& each) {
    return isReservedName(each.first) &&
           (graph.runContext().runs == nullptr || each.first != graph.runContext().runs->name);
  });
  const Names pairs = fields.has("states") ? fields.texts("states") : Names();
  std::map<std::string, std::string> savedNames;
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) savedNames[pairs[i]] = pairs[i + 1];

  Arrays ours;
  std::set<std::string> inUse;
  for (const auto& [plainName, state] : descent_.keeper.states()) {
    inUse.insert(state.name());
    const auto saved = savedNames.extract(plainName);
    if (auto found = arrays.extract(saved ? saved.mapped() : fields.has("states") ? "" : plainName))
      ours[state.name()] = found.mapped();
  }
  // The counts of schedules that are no longer used need no home.
  std::erase_if(arrays, [&](const auto& each) {
    return inUse.contains(each.first) || (each.first.ends_with(suffixOf(UpdaterState::ScheduleStep)) &&
                                          fields.has("states") && graph.find(each.first) == nullptr);
  });
  ours.merge(arrays);
  const auto isTarget = [&](const Variable& v) {
    return isWritable(v) && (!namesUpdaterState(v.name) || inUse.contains(v.name) || ours.contains(v.name));
  };
  assignByName(graph, isTarget, ours, {});
  if (!savedNames.empty())
    fail("it is of a run with another kind of updater, which has \"{}\"", savedNames.begin()->second);
}

void ModelRecord::restore(const SavedModel& saved, const Fields& fields, const BatchReader& batches,
                          bool isRepeatable) {
  if (fields.has("trained")) {
    Names theirs = fields.texts("trained");
    std::ranges::sort(theirs);
    const Names ours = sortedNames(descent_.variables);
    if (theirs != ours) {
      fail("it is of a run that trains other variables. Only there: {}. Only here: {}",
           listing(without(theirs, ours)), listing(without(ours, theirs)));
    }
  }
  requireSameUntrained(saved.arrays, fields);
  const std::int64_t given = checksumOfTrained();
  during([&] { return otherUpdaterIn(fields).value_or(""); }, [&] { assign(saved.arrays, fields); });
  start_ = fields.has("start") ? fields.number("start") : -1;
  startsElsewhere_ = start_ >= 0 && given != start_ && given != checksumOfTrained();

  if (!fields.has("fingerprint") || fields.number("fingerprint") != fingerprint()) {
    const SameDiff theirs = rebuildBeside(saved, sd_);
    std::vector<SDVariables> candidates(1);
    if (fields.has("losses")) {
      const SDVariables all = theirs.variables();
      for (const std::int64_t place : fields.list<std::int64_t>("losses", {-1})) {
        if (place >= 0 && place < std::ssize(all)) candidates[0].push_back(all[place]);
      }
      if (candidates[0].empty()) fail("it is damaged: it names no loss");
    } else {
      requireSameFrozen(theirs);
      candidates = possibleLosses(theirs, losses_, usersVariables_);
    }
    requireSameLoss(candidates, losses_, batches);
  }

  if (!takesOwnOp_) return;
  const Arrays& first = firstBatch_.emplace(batches(1).front());
  if (!fields.has("firstLoss") || !isRepeatable) return;
  const double theirs = fields.list<double>("firstLoss", {}).front();
  const double ours = wideValueOf(losses_, first);
  if (std::abs(ours - theirs) > 1e-5 * std::abs(theirs) + 1e-12) {  // a user's op may have only Float32
    fail(
        "it is of another model: with its weights, the loss of the first batch was {}, but is now {}, so an "
        "op of your own has changed",
        theirs, ours);
  }
}

std::optional<std::string> ModelRecord::otherUpdaterIn(const Fields& fields) const {
  if (!fields.has("updater")) return std::nullopt;
  const Names theirs = fields.texts("updater");
  if (theirs.empty() || theirs.front() == updater_) return std::nullopt;
  return fmt::format("its updater was {}, and not {}", theirs.front(), updater_);
}

}  // namespace dodiff::detail
