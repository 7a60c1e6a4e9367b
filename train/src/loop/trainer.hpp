#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "checkpoints/data_record.hpp"
#include "checkpoints/model_record.hpp"
#include "loop/batch_runs.hpp"
#include "loop/temporary_nodes.hpp"

namespace dodiff::detail {

/// One call of fit. trainer_checkpoints.cpp has what saves and resumes it, and trainer_ranks.cpp what keeps
/// the ranks of a cluster alike.
class Trainer {
 public:
  /// The graph must be locked.
  Trainer(SameDiff& sd, const DataSet& data, const TrainingConfig& config, const CallSite& site);

  History run();

 private:
  friend Training;

  enum class Phase { Starting, Running, Ending };

  void prepareValidation();

  /// For the nodes that need a batch's shapes, which a source shows only when it is read.
  void addLateNodes(const std::function<void()>& add);

  bool isFinished() const { return stopping_ || progress_.history.epochs() >= config_.epochs; }
  void runEpoch();
  void takeStep();
  void finishEpoch();
  Totals validate(BatchLoader& loader);

  /// Tells the graph how far it has been fitted.
  void noteProgress();

  void notify(const std::function<void(TrainingListener&, Training&)>& event);
  void saveCheckpoints();
  void resume(const std::filesystem::path& path);

  /// Once a checkpoint has been taken up: throws if it replaces other training, or leaves this call nothing
  /// to learn. The graph had been fitted by `stepsBefore`.
  void requireNothingLost(const Fields& fields, std::int64_t stepsBefore) const;

  /// Throws if another rank has another model, other data or other settings.
  void requireRanksAlike();

  /// Tells the other ranks what this one's listeners have asked for, and takes up what theirs have. Throws if
  /// the weights have come to differ.
  void confer(const std::function<void()>& listen);
  void heed(const Fields& wishes);
  std::int64_t checksumOfShared() const;

  /// The checkpoint, as the rank that asked to resume from it reads it.
  SavedModel readCheckpoint(const std::filesystem::path& path) const;

  /// Such as "epoch 2, batch 17".
  std::string place() const;

  SameDiff& sd_;
  const TrainingConfig& config_;
  CallSite site_;
  Ranks* ranks_;  // null for a process that is alone
  SDVariables losses_;
  TemporaryNodes nodes_;  // of all that follows
  SDVariable loss_;       // a scalar
  Figures figures_;
  Descent descent_;  // on a whole batch
  BatchLoader loader_;
  std::optional<BatchLoader> validationLoader_;
  std::unique_ptr<TrainingRun> training_;
  std::unique_ptr<ValidationRun> validation_;
  DataRecord dataRecord_;
  ModelRecord modelRecord_;
  Progress progress_;

  Phase phase_ = Phase::Starting;
  bool stopping_ = false;
  std::vector<std::filesystem::path> checkpointsDue_;
  std::optional<std::filesystem::path> resumption_;
  int resumingRank_ = 0;
  VariableList shared_;  // the vars and states that all ranks must hold alike
};

}  // namespace dodiff::detail
