#include "loop/trainer.hpp"

#include <algorithm>
#include <cmath>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "curve_names.hpp"
#include "linalg/errors/error_context.hpp"
#include "linalg/errors/settings.hpp"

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

}  // namespace

Trainer::Trainer(SameDiff& sd, const DataSet& data, const TrainingConfig& config)
    : sd_(sd),
      config_(config),
      losses_(lossesOf(Access::graph(sd), config.loss)),
      nodes_(withUpdaterStates(Access::graph(sd), losses_, config)),
      loss_(totalOf(losses_)),
      figures_(withMetrics(loss_, config), config.feeds),
      descent_(descend(loss_, config.updater, config.minimize, Caller::Fit)),
      batches_(data, config.batchSize, config.dropLast),
      steps_(sd, {config.feeds, figures_.outputs(), descent_.updates, config.training}, descent_,
             config.updater, config.minimize.weightDecay),
      validation_(sd, {.feeds = config.feeds, .outputs = figures_.outputs()}),
      dataRecord_(data, config, batches_.examples(), sd.options().seed),
      modelRecord_(sd, losses_, descent_, config, nodes_.countBefore()),
      progress_{.firstEpoch = Access::graph(sd).fitted().epochs,
                .firstStep = Access::graph(sd).fitted().steps,
                .stepsBefore = Access::graph(sd).fitted().steps,
                .totals = figures_.noTotals()} {
  nodes_.close();
  requireAtLeast("epochs", config.epochs, 0);
  if (std::ranges::count(config.listeners, nullptr) != 0) fail("a listener is null");
  std::vector<Curve>& curves = progress_.history.curves;
  curves.push_back({std::string(lossCurve), {}});
  for (const auto& [name, metric] : config.metrics) curves.push_back({name, {}});
  if (isGiven(config.validation)) prepareValidation();
  descent_.keeper.claim();
}

void Trainer::prepareValidation() {
  std::vector<Curve>& curves = progress_.history.curves;
  for (std::size_t i = 0; i < progress_.totals.sums.size(); ++i)
    curves.push_back({std::string(validationPrefix) + curves[i].name, {}});
  const auto prepare = [&] {
    Batches& batches = validationBatches_.emplace(config_.validation, config_.batchSize);
    // So that a mistake in it shows now, and not after an epoch.
    if (config_.validation.source() == nullptr) validation_.planFor(batches.read(0, 0));
    validation_.release();
  };
  during([] { return "validation"; }, prepare);
}

History Trainer::run() {
  notify(&TrainingListener::onStart);
  phase_ = Phase::Running;
  if (resumption_) {
    resume(*resumption_);
  } else if (!isFinished()) {
    requireUnspent(descent_, config_.updater);
  }
  saveCheckpoints();
  while (!isFinished()) runEpoch();
  if (stopping_) notify(&TrainingListener::onStop);
  phase_ = Phase::Ending;
  notify(&TrainingListener::onEnd);
  return progress_.history;
}

void Trainer::runEpoch() {
  if (config_.shuffle) batches_.shuffle(progress_.shuffleSeed(config_.seed, progress_.history.epochs()));
  while (progress_.batch < batches_.count()) {
    if (stopping_) return;
    during([&] { return place(); }, [&] { takeStep(); });
    notify(&TrainingListener::onStep);
  }
  finishEpoch();
  notify(&TrainingListener::onEpoch);
}

void Trainer::takeStep() {
  const Arrays batch = batches_.read(progress_.batch, progress_.batchSeed(config_.seed, progress_.step));
  const Plan& plan = steps_.take(batch);
  progress_.loss = meanOf(plan.output(0));
  figures_.add(progress_.totals, plan, batches_.sizeOf(progress_.batch));
  steps_.release();
  dataRecord_.noteBatch(progress_, batch);
  modelRecord_.noteBatch(batch);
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
  const Totals validated = validationBatches_ ? validate(*validationBatches_) : Totals();
  auto curve = progress_.history.curves.begin();
  for (const Totals& totals : {progress_.totals, validated}) {
    for (std::size_t i = 0; i < totals.sums.size(); ++i)
      (curve++)->values.push_back(figures_.valueOf(totals, i));
  }
  progress_.totals = figures_.noTotals();
  progress_.batch = 0;
}

Totals Trainer::validate(Batches& batches) {
  Totals totals = figures_.noTotals();
  for (std::int64_t batch = 0; batch < batches.count(); ++batch) {
    const auto measure = [&] {
      const Arrays arrays = batches.read(batch, derivedSeed(config_.seed, "validation", batch));
      Plan& plan = validation_.planFor(arrays);
      plan.run();
      if (std::isnan(meanOf(plan.output(0)))) explainLoss(sd_, validation_.specFor(arrays));
      figures_.add(totals, plan, batches.sizeOf(batch));
      validation_.release();
      dataRecord_.noteValidationBatch(arrays);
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
  for (const Listener& listener : config_.listeners) event(*listener, training);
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
  const auto trainer =
      build(site, Access::graph(sd), [&] { return std::make_unique<Trainer>(sd, data, config); });
  return located(site, [&] { return trainer->run(); }, Inner::Keep);
}

}  // namespace dodiff
