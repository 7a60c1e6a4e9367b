#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "dodiff/train/fit.hpp"

#include "checkpoints/checkpoint_fields.hpp"
#include "checkpoints/same_model.hpp"
#include "optimizers/descent.hpp"

namespace dodiff::detail {

/// What a checkpoint keeps of what is trained and how, by which a run of another model is refused. The graph
/// must be locked for each call.
class ModelRecord {
 public:
  ModelRecord(SameDiff& sd, SDVariables losses, const Descent& descent, const TrainingConfig& config,
              std::size_t usersVariables);

  /// Call it with each batch that has been used.
  void noteBatch(const Arrays& batch);

  /// The updater and its options, as text.
  const std::string& updater() const { return updater_; }

  void write(Fields& fields) const;

  /// Sets the vars and the states. Throws if the checkpoint is of another model, perhaps after setting them.
  /// `isRepeatable` says that the batches are the same each time.
  void restore(const SavedModel& saved, const Fields& fields, const BatchReader& batches, bool isRepeatable);

  /// After restore: whether the trained vars had been neither the checkpoint's, nor those that its run
  /// started from.
  bool startsElsewhere() const { return startsElsewhere_; }

  /// How the checkpoint's updater and options differ from ours, if they are known to.
  std::optional<std::string> otherUpdaterIn(const Fields& fields) const;

 private:
  void requireSameUntrained(const Arrays& arrays, const Fields& fields);
  void requireSameFrozen(const SameDiff& saved) const;
  void assign(Arrays arrays, const Fields& fields) const;
  std::int64_t fingerprint() const;
  std::int64_t checksumOfTrained() const;

  SameDiff& sd_;
  SDVariables losses_;
  const Descent& descent_;
  const TrainingConfig& config_;
  std::string updater_;
  std::map<std::string, std::int64_t>
      untrained_;               // the checksums, at the start, of other leaves that the loss reads
  std::size_t usersVariables_;  // how many the graph had before fit added its own
  std::int64_t start_ = 0;      // the checksum of the trained vars; -1 if a checkpoint did not have it
  bool startsElsewhere_ = false;
  bool takesOwnOp_ = false;
  std::optional<Arrays> firstBatch_;  // kept if so: only its results show what a user's op computes
};

}  // namespace dodiff::detail
