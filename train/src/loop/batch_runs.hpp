// What fit computes on one batch. Here alone it matters whether the batch is whole or in parts.
#pragma once

#include "loop/finite_steps.hpp"
#include "parts/split_step.hpp"

namespace dodiff::detail {

/// The constructors add nodes, so the graph must be locked. One for a divided batch needs a `sample` part of
/// it.
class TrainingRun {
 public:
  /// `feeds` are the config's, and any that the descent reads.
  TrainingRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures, const Arrays& feeds,
              const Descent& descent);
  TrainingRun(SameDiff& sd, const TrainingConfig& config, const SDVariables& figures, const Arrays& feeds,
              const SDVariables& trained, const SDVariable& rateFactor, BatchLoader& sample);

  /// Takes a step, and shows `use` the plan, whose outputs are the figures.
  void run(BatchLoader& batch, const std::function<void(const Plan&)>& use);

 private:
  std::optional<parts::SplitStep> split_;
  FiniteSteps steps_;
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
  std::optional<BatchPlans> plans_;
};

}  // namespace dodiff::detail
