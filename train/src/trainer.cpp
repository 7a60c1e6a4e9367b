#include "trainer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/checks.hpp"
#include "autodiff/graph.hpp"
#include "autodiff/required.hpp"
#include "curve_names.hpp"
#include "io/saved_model.hpp"
#include "io/updater_states.hpp"
#include "linalg/error_context.hpp"
#include "seeds.hpp"
#include "settings.hpp"

namespace dodiff::detail {
namespace {

constexpr TypeSet averageable = types::real | types::boolean;

SDVariable totalLoss(const Graph& graph, const SDVariable& given) {
  const SDVariables losses = given.empty() ? graph.losses : SDVariables{given};
  if (losses.empty()) fail("there is no loss; set the config's, or call setLossVariables");
  SDVariable total;
  for (const SDVariable& loss : losses) {
    graph.member(loss);
    Input(loss, "loss").requireType(types::floating);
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
    Input(metric, "metric").requireType(averageable);
    figures.push_back(metric);
  }
  return figures;
}

/// A plan runs what can fail before it writes a variable, so a loss that is not finite spoils nothing.
PlanSpec stepSpec(const SDVariable& loss, const TrainingConfig& config) {
  return {.feeds = config.feeds,
          .outputs = withMetrics(required(loss, isFinite(loss), "is not finite"), config),
          .updates = minimize(loss, config.updater, config.minimize),
          .training = config.training};
}

/// The updater's states outlast the nodes of its step, so they are added first. A trial tells which they are.
Graph& withUpdaterStates(Graph& graph, const TrainingConfig& config) {
  std::vector<std::pair<std::string, NDArray>> states;
  {
    const Transaction uncommitted(graph);
    const std::size_t first = graph.variables().size();
    minimize(totalLoss(graph, config.loss), config.updater, config.minimize);
    for (const auto& variable : std::span(graph.variables()).subspan(first)) {
      if (isWritable(*variable) && namesUpdaterState(variable->name))
        states.emplace_back(variable->name, variable->value);
    }
  }
  for (const auto& [name, value] : states)
    graph.addLeaf(VariableType::State, name, {value.dataType(), value.shape()}, value);
  return graph;
}

double meanOf(const NDArray& array) {
  return dispatch<averageable>(array.dataType(), [&]<class T>() {
    const std::span<const T> values = array.values<T>();
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  });
}

void add(Totals& totals, const Plan& plan, std::int64_t examples) {
  for (int i = 0; i < std::ssize(totals.sums); ++i)
    totals.sums[i] += static_cast<double>(examples) * meanOf(plan.output(i));
  totals.examples += examples;
}

}  // namespace

Trainer::Trainer(SameDiff& sd, const DataSet& data, const TrainingConfig& config)
    : sd_(sd),
      config_(config),
      data_(data),
      nodes_(withUpdaterStates(Access::graph(sd), config),
             [&] {
               loss_ = totalLoss(Access::graph(sd), config.loss);
               stepSpec_ = stepSpec(loss_, config);
             }),
      batches_(data, config.batchSize, config.dropLast),
      steps_(sd, stepSpec_),
      validation_(sd, {.feeds = config.feeds, .outputs = withMetrics(loss_, config), .training = false}),
      divergence_(stepSpec_.updates) {
  requireAtLeast("epochs", config.epochs, 0);
  if (std::ranges::count(config.listeners, nullptr) != 0) fail("a listener is null");
  progress_.settings = {{"examples", batches_.examples()},
                        {"batchSize", config.batchSize},
                        {"shuffle", config.shuffle},
                        {"dropLast", config.dropLast},
                        {"seed", static_cast<std::int64_t>(config.seed)},
                        {"graphSeed", static_cast<std::int64_t>(sd_.options().seed)}};

  std::vector<Curve>& curves = progress_.history.curves;
  curves.push_back({std::string(lossCurve), {}});
  for (const auto& [name, metric] : config.metrics) curves.push_back({name, {}});
  progress_.totals.sums.resize(curves.size());
  if (!isGiven(config.validation)) return;
  for (std::size_t i = 0; i < progress_.totals.sums.size(); ++i)
    curves.push_back({std::string(validationPrefix) + curves[i].name, {}});
  const auto prepare = [&] {
    Batches& batches = validationBatches_.emplace(config.validation, config.batchSize);
    // So that a mistake in it shows now, and not after an epoch.
    if (config.validation.source() == nullptr) validation_.planFor(batches.read(0, 0));
  };
  during([] { return "validation"; }, prepare);
}

History Trainer::run() {
  notify(&TrainingListener::onStart);
  phase_ = Phase::Running;
  if (const auto path = resumption_) {
    noteData();
    const Arrays saved = restoreCheckpoint(sd_, progress_, batches_.count(), *path);
    notify([&](TrainingListener& listener, Training& training) { listener.onResume(training, saved); });
  }
  saveCheckpoints();
  while (!stopping_ && progress_.history.epochs() < config_.epochs) runEpoch();
  divergence_.check(progress_.step);
  if (stopping_) notify(&TrainingListener::onStop);
  phase_ = Phase::Ending;
  notify(&TrainingListener::onEnd);
  return progress_.history;
}

void Trainer::runEpoch() {
  if (config_.shuffle) batches_.shuffle(derivedSeed(config_.seed, "shuffle", progress_.history.epochs()));
  while (progress_.batch < batches_.count()) {
    if (stopping_) return;
    during([&] { return place(); }, [&] { takeStep(); });
    notify(&TrainingListener::onStep);
  }
  finishEpoch();
  notify(&TrainingListener::onEpoch);
}

void Trainer::takeStep() {
  const Arrays batch = batches_.read(progress_.batch, derivedSeed(config_.seed, "batch", progress_.step));
  Plan& plan = steps_.planFor(batch);
  try {
    plan.run();
  } catch (const Error&) {
    explainLoss(loss_, steps_.specFor(batch));
    throw;
  }
  progress_.loss = meanOf(plan.output(0));
  add(progress_.totals, plan, batches_.sizeOf(progress_.batch));
  ++progress_.batch;
  ++progress_.step;
}

void Trainer::finishEpoch() {
  const Totals validated = validationBatches_ ? validate(*validationBatches_) : Totals();
  auto curve = progress_.history.curves.begin();
  for (const Totals& totals : {progress_.totals, validated}) {
    for (std::size_t i = 0; i < totals.sums.size(); ++i) (curve++)->values.push_back(totals.mean(i));
  }
  progress_.totals = {std::vector<double>(progress_.totals.sums.size())};
  progress_.batch = 0;
}

Totals Trainer::validate(Batches& batches) {
  Totals totals{std::vector<double>(progress_.totals.sums.size())};
  for (std::int64_t batch = 0; batch < batches.count(); ++batch) {
    const auto measure = [&] {
      const Arrays arrays = batches.read(batch, derivedSeed(config_.seed, "validation", batch));
      Plan& plan = validation_.planFor(arrays);
      plan.run();
      if (std::isnan(meanOf(plan.output(0)))) explainLoss(loss_, validation_.specFor(arrays));
      add(totals, plan, batches.sizeOf(batch));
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

void Trainer::saveCheckpoints() {
  if (checkpointsDue_.empty()) return;
  divergence_.check(progress_.step);
  noteData();
  Arrays states;
  for (const Listener& listener : config_.listeners) {
    for (const auto& [name, array] : listener->state()) {
      if (!states.emplace(name, array).second) fail("two listeners have a state named \"{}\"", name);
    }
  }
  for (const std::filesystem::path& path : std::exchange(checkpointsDue_, {}))
    saveCheckpoint(sd_, nodes_.lastingCount(), progress_, states, path);
}

/// It takes a pass over the data, so it is left until a checkpoint needs it.
void Trainer::noteData() {
  if (progress_.settings.contains("dataChecksum")) return;
  progress_.settings["dataChecksum"] = crcOf(data_.arrays(), crcOf(config_.validation.arrays()));
}

std::string Trainer::place() const {
  return fmt::format("epoch {}, batch {}", progress_.history.epochs() + 1, progress_.batch + 1);
}

}  // namespace dodiff::detail
