#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "batch_plans.hpp"
#include "batches.hpp"
#include "checkpoint.hpp"
#include "divergence.hpp"
#include "temporary_nodes.hpp"

namespace dodiff::detail {

/// One call of fit.
class Trainer {
 public:
  Trainer(SameDiff& sd, const DataSet& data, const TrainingConfig& config);

  History run();

 private:
  friend Training;

  enum class Phase { Starting, Running, Ending };

  void runEpoch();
  void takeStep();
  void finishEpoch();
  Totals validate(Batches& batches);

  void notify(const std::function<void(TrainingListener&, Training&)>& event);
  void saveCheckpoints();
  void noteData();

  /// Such as "epoch 2, batch 17".
  std::string place() const;

  SameDiff& sd_;
  const TrainingConfig& config_;
  const DataSet& data_;
  SDVariable loss_;  // a scalar
  PlanSpec stepSpec_;
  TemporaryNodes nodes_;  // of those two
  Batches batches_;
  std::optional<Batches> validationBatches_;
  BatchPlans steps_, validation_;
  DivergenceCheck divergence_;
  Progress progress_;

  Phase phase_ = Phase::Starting;
  bool stopping_ = false;
  std::vector<std::filesystem::path> checkpointsDue_;
  std::optional<std::filesystem::path> resumption_;
};

}  // namespace dodiff::detail
