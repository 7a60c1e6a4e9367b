// Saving a Trainer, and taking one up again.

#include "io/files.hpp"
#include "linalg/array/array_access.hpp"
#include "loop/trainer.hpp"

namespace dodiff::detail {
namespace {

/// Puts the values of a graph's vars and states back, unless it is committed.
class Undo {
 public:
  explicit Undo(const Graph& graph) {
    const auto lock = graph.lock();
    for (const auto& variable : graph.variables()) {
      if (isWritable(*variable)) values_.emplace_back(copyOfValue(*variable), variable.get());
    }
  }
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() {
    for (const auto& [old, home] : values_) copyValues(old, toChange(*home));
  }

  void commit() { values_.clear(); }

 private:
  std::vector<std::pair<NDArray, const Variable*>> values_;
};

/// Runs `body`, whose errors say why a checkpoint is refused.
template <class Body>
void refusing(const std::filesystem::path& path, const Body& body) {
  withFile("resumeFrom", path, [&] {
    try {
      body();
    } catch (const Error& error) {
      fail(
          "{}\nTo start anew, remove the file, name another, or set resume to false. To train on from its "
          "weights, loadWeights from it, and name another.",
          error.what());
    }
  });
}

}  // namespace

void Trainer::saveCheckpoints() {
  if (config_.cluster.rank() != 0) checkpointsDue_.clear();
  if (checkpointsDue_.empty()) return;
  Fields fields;
  for (const Listener& listener : config_.listeners) {
    for (const auto& [name, array] : listener->state()) {
      if (fields.has("listeners/" + name)) fail("two listeners have a state named \"{}\"", name);
      fields.set("listeners/" + name, array);
    }
  }
  const Graph& graph = Access::graph(sd_);
  const auto lock = graph.lock();
  fields.set("epochCount", config_.epochs);
  progress_.write(fields);
  dataRecord_.write(fields);
  modelRecord_.write(fields);
  for (const std::filesystem::path& path : std::exchange(checkpointsDue_, {})) {
    withFile("saveCheckpoint", path, [&] {
      SavedModel model = flatten(graph, nodes_.lastingCount());
      fields.addTo(model.arrays);
      writeModel(model, path);
    });
  }
}

void Trainer::requireNothingLost(const Fields& fields, std::int64_t stepsBefore) const {
  const Graph& graph = Access::graph(sd_);
  const std::optional<std::string> otherUpdater = modelRecord_.otherUpdaterIn(fields);
  // Such a model comes from the checkpoint's run, though a listener or a few more steps may have changed
  // it.
  const bool isOfThisRun = stepsBefore == progress_.firstStep + progress_.step ||
                           (graph.fitted().sinceLoaded && stepsBefore > progress_.stepsBefore);
  if (isFinished()) {
    if (otherUpdater) fail("its run has finished, so nothing would be trained, but {}", *otherUpdater);
    if (graph.fitted().sinceLoaded && stepsBefore != progress_.stepsBefore) {
      fail(
          "its run has finished, so nothing would be trained, and it is of another call of fit: that began "
          "after {} steps, and this one after {}. Give each call its own file",
          progress_.stepsBefore, stepsBefore);
    }
  }
  if (modelRecord_.startsElsewhere() && !isOfThisRun && (isFinished() || stepsBefore != 0))
    fail("it is of a run that started from other weights, and would replace those that this model has now");
  const bool isLonger = fields.has("epochCount") && fields.number("epochCount") < config_.epochs;
  if (isFinished() || (!isLonger && !otherUpdater)) return;
  if (const auto steps = stepsOfSpentSchedule(descent_)) {
    fail(
        "the schedule has ended: after the checkpoint's {} steps, its rate stays 0, so nothing would be "
        "learnt. Give the updater a schedule for the whole of the longer run",
        *steps);
  }
}

void Trainer::resume(const std::filesystem::path& path) {
  const Graph& graph = Access::graph(sd_);
  const SavedModel saved = readCheckpoint(path);
  const Fields fields(saved.arrays);
  const std::int64_t stepsBefore = progress_.stepsBefore;
  Undo undo(graph);
  refusing(path, [&] {
    if (fields.empty()) fail("it is a saved model, not a checkpoint");
    dataRecord_.requireSameSettings(fields);
    progress_.read(fields);
    if (progress_.batch > loader_.batches().count()) fail("it lies beyond the last batch");
    dataRecord_.requireSameSources(fields, progress_);
    const auto lock = graph.lock();
    modelRecord_.restore(
        saved, fields, [&](std::int64_t most) { return dataRecord_.firstBatches(progress_, most); },
        !dataRecord_.isRandom());
  });

  // Only the listeners know whether the run had stopped for good. They save nothing until all is checked.
  Training training(*this);
  confer([&] {
    for (const Listener& listener : config_.listeners)
      listener->onResume(training, fields.group("listeners/"));
  });
  refusing(path, [&] { requireNothingLost(fields, stepsBefore); });
  undo.commit();
  noteProgress();
}

}  // namespace dodiff::detail
