#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "dodiff/train/fit.hpp"

#include "checkpoint_fields.hpp"
#include "descent.hpp"
#include "io/saved_model.hpp"

namespace dodiff::detail {

/// What a checkpoint keeps of what is trained and how, by which a run of another model is refused. The graph
/// must be locked for each call.
class ModelRecord {
 public:
  ModelRecord(SameDiff& sd, SDVariables losses, const Descent& descent, const TrainingConfig& config);

  /// Call it with each batch that has been used.
  void noteBatch(const Arrays& batch);

  void write(Fields& fields) const;

  /// Sets the vars and the states. Throws if the checkpoint is of another model, perhaps after setting them.
  /// `firstBatch` reads the first batch of the run, and `isRepeatable` says that it is the same each time.
  void restore(const SavedModel& saved, const Fields& fields, const std::function<Arrays()>& firstBatch,
               bool isRepeatable);

  /// How the checkpoint's updater and options differ from ours, if they are known to.
  std::optional<std::string> otherUpdaterIn(const Fields& fields) const;

 private:
  void requireSameUntrained(const Arrays& arrays, const Fields& fields);
  void requireSameFrozen(const SameDiff& saved) const;
  void assign(Arrays arrays, const Fields& fields) const;
  std::int64_t fingerprint() const;

  SameDiff& sd_;
  SDVariables losses_;
  const Descent& descent_;
  const TrainingConfig& config_;
  std::string updater_;
  std::map<std::string, std::int64_t>
      untrained_;  // the checksums, at the start, of other leaves that the loss reads
  bool takesOwnOp_ = false;
  std::optional<Arrays> firstBatch_;  // kept if so: only its results show what a user's op computes
};

}  // namespace dodiff::detail
