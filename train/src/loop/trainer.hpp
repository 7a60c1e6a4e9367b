#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "checkpoints/data_record.hpp"
#include "checkpoints/model_record.hpp"
#include "loop/finite_steps.hpp"
#include "loop/temporary_nodes.hpp"

namespace dodiff::detail {

/// One call of fit. trainer_checkpoints.cpp has what saves and resumes it.
class Trainer {
 public:
  /// The graph must be locked.
  Trainer(SameDiff& sd, const DataSet& data, const TrainingConfig& config);

  History run();

 private:
  friend Training;

  enum class Phase { Starting, Running, Ending };

  void prepareValidation();

  bool isFinished() const { return stopping_ || progress_.history.epochs() >= config_.epochs; }
  void runEpoch();
  void takeStep();
  void finishEpoch();
  Totals validate(Batches& batches);

  /// Tells the graph how far it has been fitted.
  void noteProgress();

  void notify(const std::function<void(TrainingListener&, Training&)>& event);
  void saveCheckpoints();
  void resume(const std::filesystem::path& path);

  /// Once a checkpoint has been taken up: throws if it replaces other training, or leaves this call nothing
  /// to learn. The graph had been fitted by `stepsBefore`.
  void requireNothingLost(const Fields& fields, std::int64_t stepsBefore) const;

  /// Such as "epoch 2, batch 17".
  std::string place() const;

  SameDiff& sd_;
  const TrainingConfig& config_;
  SDVariables losses_;
  TemporaryNodes nodes_;  // of all that follows
  SDVariable loss_;       // a scalar
  Figures figures_;
  Descent descent_;
  Batches batches_;
  std::optional<Batches> validationBatches_;
  FiniteSteps steps_;
  BatchPlans validation_;
  DataRecord dataRecord_;
  ModelRecord modelRecord_;
  Progress progress_;

  Phase phase_ = Phase::Starting;
  bool stopping_ = false;
  std::vector<std::filesystem::path> checkpointsDue_;
  std::optional<std::filesystem::path> resumption_;
};

}  // namespace dodiff::detail
