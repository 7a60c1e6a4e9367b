#include "loop/trainer.hpp"

#include <algorithm>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "curve_names.hpp"
#include "linalg/errors/error_context.hpp"
#include "linalg/errors/settings.hpp"
#include "train/meetings.hpp"

namespace dodiff::detail {
namespace {

SDVariables lossesOf(const Graph& graph, const SDVariable& given) {
  SDVariables losses = given.empty() ? graph.losses() : SDVariables{given};
  if (losses.empty()) fail("there is no loss; set the config's, or call setLossVariables");
  for (const SDVariable& loss : losses) {
    graph.member(loss);
    Input(loss, "loss").requireType(types::floating);
  }
  return losses;
}

SDVariable totalOf(const SDVariables& losses) {
  SDVariable total;
  for (const SDVariable& loss : losses) {
    const SDVariable own = loss.shape().rank() == 0 ? loss : sum(loss);
    total = total.empty() ? own : total + own;
  }
  return total;
}

SDVariables withMetrics(const SDVariable& loss, const TrainingConfig& config) {
  SDVariables figures = {loss};
  for (const auto& [name, metric] : config.metrics) {
    if (name.empty() || name == lossCurve || name.starts_with(validationPrefix))
      fail("a metric cannot be named \"{}\"", name);
    graphOf(loss).member(metric);
    Input(metric, "metric").requireType(types::real | types::boolean);
    figures.push_back(metric);
  }
  return figures;
}

/// The updater's states outlast the nodes of its step, so they are added first.
Graph& withUpdaterStates(Graph& graph, const SDVariables& losses, const TrainingConfig& config) {
  const auto states = [&] {
    const Transaction uncommitted(graph);
    return statesMissingFor(totalOf(losses), config.updater, config.minimize);
  }();
  for (const auto& [name, type] : states)
    graph.addLeaf(VariableType::State, name, type, NDArray::zeros(type.shape, type.dataType));
  return graph;
}

void checkUpdates(const std::vector<Update>& updates, const Descent& descent) {
  const Graph& graph = graphOf(descent.variables.front());
  VariableSet taken;
  for (const Update& update : descent.updates) taken.insert(&graph.member(update.variable));
  for (const auto& [variable, value] : updates) {
    if (const TensorType& type = graph.member(value).type; !mayEqual(type, graph.member(variable).type)) {
      fail("an update gives \"{}\", which is {} {}, the value \"{}\", which is {} {}", variable.name(),
           variable.dataType(), variable.shape(), value.name(), type.dataType, type.shape);
    }
    if (taken.contains(&graph.member(variable)))
      fail("an update writes \"{}\", as the updater does; change it in a listener, or do not train it",
           variable.name());
  }
}

}  // namespace

Trainer::Trainer(SameDiff& sd, const DataSet& data, const TrainingConfig& config, const CallSite& site)
    : sd_(sd),
      config_(config),
      site_(site),
      ranks_(Ranks::of(config.cluster)),
      losses_(lossesOf(Access::graph(sd), config.loss)),
      nodes_(withUpdaterStates(Access::graph(sd), losses_, config)),
      loss_(totalOf(losses_)),
      figures_(withMetrics(loss_, config), config.feeds),
      descent_(descend(loss_, config.updater, config.minimize, OfFit())),
      loader_({data, stepSizeOf(config), config.dropLast, Division::of(config)}, ranks_),
      dataRecord_(data, config, loader_.batches().examples(), sd.options().seed),
      modelRecord_(sd, losses_, descent_, config, nodes_.countBefore()),
      progress_{.firstEpoch = Access::graph(sd).fitted().epochs,
                .firstStep = Access::graph(sd).fitted().steps,
                .stepsBefore = Access::graph(sd).fitted().steps,
                .totals = figures_.noTotals()} {
  checkUpdates(config.updates, descent_);
  if (!Division::of(config).divides())
    training_ = std::make_unique<TrainingRun>(sd, config, figures_.outputs(), descent_);
  requireAtLeast("epochs", config.epochs, 0);
  if (std::ranges::count(config.listeners, nullptr) != 0) fail("a listener is null");
  std::vector<Curve>& curves = progress_.history.curves;
  curves.push_back({std::string(lossCurve), {}});
  for (const auto& [name, metric] : config.metrics) curves.push_back({name, {}});
  if (isGiven(config.validation)) prepareValidation();
  nodes_.close();
  descent_.keeper.claim();
}

void Trainer::prepareValidation() {
  std::vector<Curve>& curves = progress_.history.curves;
  for (std::size_t i = 0; i < progress_.totals.sums.size(); ++i)
    curves.push_back({std::string(validationPrefix) + curves[i].name, {}});
  const auto prepare = [&] {
    const std::int64_t size = stepSizeOf(config_);
    Batches& batches =
        validationLoader_.emplace(Batches(config_.validation, size, false, Division::of(config_)), ranks_)
            .batches();
    if (batches.usersSource() != nullptr) return;
    // So that a mistake in it shows now, and not after an epoch.
    Arrays sample = config_.validation.arrays();
    for (auto& [name, array] : sample) array = array.rows(0, batches.sizeOf(0));
    validation_ =
        std::make_unique<ValidationRun>(sd_, config_, figures_.outputs(), sample, batches.sizeOf(0));
  };
  during([] { return "validation"; }, prepare);
}

void Trainer::addLateNodes(const std::function<void()>& add) {
  Transaction transaction(Access::graph(sd_), site_);
  nodes_.extend(add);
  transaction.commit();
}

History Trainer::run() {
  if (ranks_ != nullptr) requireRanksAlike();
  notify(&TrainingListener::onStart);
  phase_ = Phase::Running;
  if (resumption_) {
    resume(*resumption_);
  } else if (!isFinished()) {
    requireUnspent(descent_);
  }
  saveCheckpoints();
  while (!isFinished()) runEpoch();
  if (stopping_) notify(&TrainingListener::onStop);
  phase_ = Phase::Ending;
  notify(&TrainingListener::onEnd);
  return progress_.history;
}

void Trainer::runEpoch() {
  Batches& batches = loader_.batches();
  if (config_.shuffle) batches.shuffle(progress_.shuffleSeed(config_.seed, progress_.history.epochs()));
  while (progress_.batch < batches.count()) {
    if (stopping_) return;
    during([&] { return place(); }, [&] { takeStep(); });
    notify(&TrainingListener::onStep);
  }
  finishEpoch();
  notify(&TrainingListener::onEpoch);
}

void Trainer::takeStep() {
  loader_.load(progress_.batch, [this](std::int64_t batch) {
    return progress_.batchSeed(config_.seed, progress_.step + batch - progress_.batch);
  });
  const Arrays& first = loader_.arraysOf(0);
  dataRecord_.noteBatch(progress_, first);
  modelRecord_.noteBatch(first);
  // Most runs never change the rate's factor, and their plans need not read one.
  const bool scalesRate = progress_.rateFactor != 1;
  if (!training_ || (scalesRate && !training_->scalesRate())) {
    addLateNodes([&] {
      training_ = std::make_unique<TrainingRun>(sd_, config_, figures_.outputs(), descent_.variables, loader_,
                                                scalesRate);
    });
  }
  training_->run(loader_, progress_.rateFactor, [this](const Plan& plan) {
    progress_.loss = meanOf(plan.output(0));
    figures_.add(progress_.totals, plan, loader_.examples());
  });
  loader_.settle();
  ++progress_.batch;
  ++progress_.step;
  noteProgress();
}

void Trainer::noteProgress() {
  Graph& graph = Access::graph(sd_);
  const auto lock = graph.lock();
  graph.setFitted(
      {.epochs = progress_.firstEpoch + progress_.history.epochs() + (progress_.batch == 0 ? 0 : 1),
       .steps = progress_.firstStep + progress_.step,
       .sinceLoaded = true});
}

void Trainer::finishEpoch() {
  const Totals validated = validationLoader_ ? validate(*validationLoader_) : Totals();
  auto curve = progress_.history.curves.begin();
  for (const Totals& totals : {progress_.totals, validated}) {
    for (std::size_t i = 0; i < totals.sums.size(); ++i)
      (curve++)->values.push_back(figures_.valueOf(totals, i));
  }
  progress_.totals = figures_.noTotals();
  progress_.batch = 0;
}

Totals Trainer::validate(BatchLoader& loader) {
  Totals totals = figures_.noTotals();
  for (std::int64_t batch = 0; batch < loader.batches().count(); ++batch) {
    const auto measure = [&] {
      loader.load(batch, [&](std::int64_t each) { return derivedSeed(config_.seed, "validation", each); });
      const Arrays& first = loader.arraysOf(0);
      dataRecord_.noteValidationBatch(first);
      if (!validation_)
        addLateNodes([&] {
          validation_ =
              std::make_unique<ValidationRun>(sd_, config_, figures_.outputs(), first, loader.examples());
        });
      validation_->run(loader, [&](const Plan& plan) { figures_.add(totals, plan, loader.examples()); });
    };
    during(
        [&] {
          return fmt::format("validation after epoch {}, batch {}", progress_.history.epochs() + 1,
                             batch + 1);
        },
        measure);
  }
  return totals;
}

void Trainer::notify(const std::function<void(TrainingListener&, Training&)>& event) {
  Training training(*this);
  confer([&] {
    for (const Listener& listener : config_.listeners) event(*listener, training);
  });
  if (phase_ == Phase::Running) saveCheckpoints();
}

std::string Trainer::place() const {
  return fmt::format("epoch {}, batch {}", progress_.history.epochs() + 1, progress_.batch + 1);
}

}  // namespace dodiff::detail

namespace dodiff {

History fit(SameDiff& sd, const DataSet& data, const TrainingConfig& config, std::source_location location) {
  using namespace detail;
  const CallSite site{"fit", location};
  History history;
  together(config.cluster, [&] {
    const auto trainer =
        build(site, Access::graph(sd), [&] { return std::make_unique<Trainer>(sd, data, config, site); });
    history = located(site, [&] { return trainer->run(); }, Inner::Keep);
  });
  return history;
}

}  // namespace dodiff
