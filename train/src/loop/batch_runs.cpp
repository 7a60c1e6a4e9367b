#include "loop/batch_runs.hpp"

#include <cmath>

#include "dodiff/ops/reduce.hpp"

#include "autodiff/rule_ops.hpp"
#include "metrics/figures.hpp"

namespace dodiff::detail {
namespace {

using parts::SplitStep;

/// Figures takes the mean of each.
SDVariables asScalars(SDVariables figures) {
  for (SDVariable& figure : figures) {
    if (figure.shape().rank() != 0) figure = mean(inType(figure, DataType::Float64));
  }
  return figures;
}

const Arrays& feedsOf(std::optional<SplitStep>& split, BatchLoader& batch) {
  return split ? split->totalsOf(batch) : batch.arraysOf(0);
}

Repetition repetitionOf(std::optional<SplitStep>& split, BatchLoader& batch) {
  return split ? [&step = *split, &batch] { step.repeat(batch); } : Repetition();
}

}  // namespace

TrainingRun::TrainingRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures,
                         const Descent& descent)
    : steps_(std::make_unique<FiniteSteps>(sd,
                                           PlanSpec{config.feeds, figures, config.updates, config.training},
                                           descent, config.minimize.weightDecay)) {}

TrainingRun::TrainingRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures,
                         const SDVariables& trained, BatchLoader& sample, bool scalesRate)
    : scalesRate_(scalesRate) {
  PlanSpec spec{config.feeds, figures, config.updates, config.training};
  OfFit given;
  if (scalesRate) {
    given.rateFactor = parts::fitPlaceHolder(Access::graph(sd), "rate_factor", {DataType::Float64, {}});
    spec.feeds[given.rateFactor.name()] = rateFactor_;
  }
  if (Division::of(config).divides()) {
    const parts::BatchSpec batch{asScalars(figures), config.feeds,        config.training, trained,
                                 config.updates,     config.minimize.lazy};
    const SplitStep& split = split_.emplace(sd, batch, sample.arraysOf(0), sample.batches().sizeOf(0),
                                            Ranks::of(config.cluster), config.accumulate == 1);
    spec.outputs = split.figures();
    spec.updates = split.updates();
    given.gradients = split.gradients();
  }
  steps_ = std::make_unique<FiniteSteps>(sd, spec,
                                         descend(figures.front(), config.updater, config.minimize, given),
                                         config.minimize.weightDecay);
}

void TrainingRun::run(BatchLoader& batch, double rateFactor, const std::function<void(const Plan&)>& use) {
  rateFactor_.values<double>()[0] = rateFactor;
  use(steps_->take(feedsOf(split_, batch), repetitionOf(split_, batch)));
  steps_->release();
  if (split_) split_->countRun();
}

ValidationRun::ValidationRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures,
                             const Arrays& sample, std::int64_t examples)
    : sd_(sd) {
  if (Division::of(config).divides()) {
    split_.emplace(sd, parts::BatchSpec{asScalars(figures), config.feeds}, sample, examples,
                   Ranks::of(config.cluster), config.accumulate == 1);
  }
  plans_ = std::make_unique<BatchPlans>(
      sd, PlanSpec{.feeds = config.feeds, .outputs = split_ ? split_->figures() : figures});
  if (split_) return;
  plans_->planFor(sample);
  plans_->release();
}

void ValidationRun::run(BatchLoader& batch, const std::function<void(const Plan&)>& use) {
  BatchPlans& plans = *plans_;
  const Arrays& feeds = feedsOf(split_, batch);
  Plan& plan = plans.planFor(feeds);
  plan.run();
  if (std::isnan(meanOf(plan.output(0)))) explainLoss(sd_, plans.specFor(feeds), repetitionOf(split_, batch));
  use(plan);
  plans.release();
  if (split_) split_->countRun();
}

}  // namespace dodiff::detail
