#include "trainer.hpp"

#include <cmath>
#include <numeric>

#include "dodiff/ops/math.hpp"

#include "autodiff/checks.hpp"
#include "autodiff/graph.hpp"
#include "curve_names.hpp"
#include "linalg/error_context.hpp"
#include "ops/required.hpp"
#include "seeds.hpp"
#include "settings.hpp"

namespace dodiff::detail {
namespace {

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

/// A plan runs what can fail before it writes a variable, so a loss that is not finite spoils nothing.
PlanSpec stepSpec(const SDVariable& loss, const TrainingConfig& config) {
  return {.feeds = config.feeds,
          .outputs = withMetrics(required(loss, isFinite(loss), "is not finite"), config),
          .updates = minimizeBy(loss, config.updater, config.minimize),
          .training = true};
}

double meanOf(const NDArray& array) {
  return dispatch < types::real |
         types::boolean > (array.dataType(), [&]<class T>() {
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

Trainer::Trainer(const SDVariable& loss, const DataSet& data, const TrainingConfig& config)
    : sd_(loss.sameDiff()),
      config_(config),
      loss_(loss),
      batches_(data, config.batchSize, config.dropLast),
      steps_(sd_, stepSpec(loss, config)),
      validation_(sd_, {.feeds = config.feeds, .outputs = withMetrics(loss, config)}) {
  requireAtLeast("epochs", config.epochs, 0);
  if (std::ranges::count(config.listeners, nullptr) != 0) fail("a listener is null");
  progress_.settings = {{"examples", batches_.examples()},
                        {"batchSize", config.batchSize},
                        {"shuffle", config.shuffle},
                        {"dropLast", config.dropLast},
                        {"seed", static_cast<std::int64_t>(config.seed)}};

  std::vector<Curve>& curves = progress_.history.curves;
  curves.push_back({std::string(lossCurve), {}});
  for (const auto& [name, metric] : config.metrics) curves.push_back({name, {}});
  progress_.totals.sums.resize(curves.size());
  if (!isGiven(config.validation)) return;
  for (std::size_t i = 0; i < progress_.totals.sums.size(); ++i)
    curves.push_back({std::string(validationPrefix) + curves[i].name, {}});
  during([] { return "validation"; },
         [&] {
           validationBatches_.emplace(config.validation, config.batchSize);
           // So that a mistake in it shows now, and not after an epoch.
           if (config.validation.source() == nullptr) validation_.planFor(validationBatches_->read(0, 0));
         });
}

History Trainer::run() {
  notify(&TrainingListener::onStart);
  phase_ = Phase::Running;
  if (resumption_) {
    const Arrays saved = restoreCheckpoint(sd_, progress_, *resumption_);
    if (progress_.batch > batches_.count()) fail("the checkpoint lies beyond the last batch");
    notify([&](TrainingListener& listener, Training& training) { listener.onResume(training, saved); });
  }
  saveCheckpoints();
  while (!stopping_ && progress_.history.epochs() < config_.epochs) runEpoch();
  requireNoNaN();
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
    explainLoss(batch);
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
    during([&] { return fmt::format("validation, batch {}", batch + 1); },
           [&] {
             Plan& plan =
                 validation_.planFor(batches.read(batch, derivedSeed(config_.seed, "validation", batch)));
             plan.run();
             add(totals, plan, batches.sizeOf(batch));
           });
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
  requireNoNaN();
  Arrays states;
  for (const Listener& listener : config_.listeners) {
    for (const auto& [name, array] : listener->state()) {
      if (!states.emplace(name, array).second) fail("two listeners have a state named \"{}\"", name);
    }
  }
  for (const std::filesystem::path& path : std::exchange(checkpointsDue_, {}))
    saveCheckpoint(sd_, progress_, states, path);
}

void Trainer::explainLoss(const Arrays& batch) {
  PlanSpec spec = steps_.specFor(batch);
  const double loss = meanOf(evaluateReference({loss_}, spec.feeds, {.training = true}).front());
  if (std::isfinite(loss)) return;

  Graph& graph = Access::graph(sd_);
  const auto lock = graph.lock();
  const bool wasChecking = std::exchange(graph.checksNonFinite, true);
  std::string cause;
  try {
    sd_.compile({.feeds = spec.feeds, .outputs = {spec.outputs.front()}, .training = true}).run();
  } catch (const Error& error) {
    cause = error.what();
  }
  graph.checksNonFinite = wasChecking;
  fail("the loss is {}, so the step was not taken: {}", std::isnan(loss) ? "NaN" : "infinite", cause);
}

/// A gradient can be NaN where the loss is finite. The next loss would show it, but there may be none.
void Trainer::requireNoNaN() const {
  for (const Update& update : steps_.spec().updates) {
    const NDArray& value = Access::variable(update.variable).value;
    const bool hasNaN = dispatch(value.dataType(), [&]<class T>() {
      return std::ranges::any_of(value.values<T>(),
                                 [](T x) { return std::isnan(std::real(x) + std::imag(x)); });
    });
    if (hasNaN) {
      fail("after step {}, \"{}\" has NaN; with setNonFiniteCheck, a run stops at the op that makes it",
           progress_.step, update.variable.name());
    }
  }
}

std::string Trainer::place() const {
  return fmt::format("epoch {}, batch {}", progress_.history.epochs() + 1, progress_.batch + 1);
}

}  // namespace dodiff::detail
