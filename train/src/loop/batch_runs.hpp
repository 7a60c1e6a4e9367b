// What fit computes on one batch. Here alone it matters whether the batch is whole or in parts.
#pragma once

#include "loop/finite_steps.hpp"
#include "parts/split_step.hpp"

namespace dodiff::detail {

/// The constructors add nodes, so the graph must be locked.
class TrainingRun {
 public:
  /// For whole batches, at the updaters' own rates.
  TrainingRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures, const Descent& descent);

  /// For any batches, like the one that `sample` holds.
  TrainingRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures,
              const SDVariables& trained, BatchLoader& sample, bool scalesRate);

  /// Whether it heeds a rate factor.
  bool scalesRate() const { return scalesRate_; }

  /// Takes a step, and shows `use` the plan, whose outputs are the figures.
  void run(BatchLoader& batch, double rateFactor, const std::function<void(const Plan&)>& use);

 private:
  bool scalesRate_ = false;
  NDArray rateFactor_ = NDArray::scalar(1.0);
  std::optional<parts::SplitStep> split_;
  std::unique_ptr<FiniteSteps> steps_;
};

class ValidationRun {
 public:
  /// Throws if the model does not suit the sample, which is of a batch of so many examples.
  ValidationRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures, const Arrays& sample,
                std::int64_t examples);

  /// Throws if the loss is NaN.
  void run(BatchLoader& batch, const std::function<void(const Plan&)>& use);

 private:
  SameDiff& sd_;
  std::optional<parts::SplitStep> split_;
  std::unique_ptr<BatchPlans> plans_;
};

}  // namespace dodiff::detail
