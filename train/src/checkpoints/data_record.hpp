#pragma once

#include <map>
#include <optional>
#include <string>

#include "batches/batches.hpp"
#include "checkpoints/progress.hpp"

namespace dodiff::detail {

/// What a checkpoint keeps of the batches, by which a run on other data is refused. Of arrays, that is a
/// checksum of all. A source may be endless to read, so of that it is a checksum of its first few batches, or
/// of the first part of each.
class DataRecord {
 public:
  DataRecord(const DataSet& data, const TrainingConfig& config, std::int64_t examples,
             std::uint64_t graphSeed);

  /// Call these with the first part of each batch that has been used.
  void noteBatch(const Progress& progress, const Arrays& batch);
  void noteValidationBatch(const Arrays& batch);

  const std::map<std::string, std::int64_t>& settings();

  void write(Fields& fields);

  /// Throws if the checkpoint is of other batches, or other feeds.
  void requireSameSettings(const Fields& fields);
  void requireSameSources(const Fields& fields, const Progress& progress);

  /// Copies of at most so many of the call's first batches, each with the feeds.
  std::vector<Arrays> firstBatches(const Progress& progress, std::int64_t most) const;

  /// Whether a source has been found to give other examples each time, so that its batches cannot be
  /// compared.
  bool isRandom() const { return isRandom_; }

 private:
  struct Sample {
    std::int64_t batches = 0;
    std::uint32_t checksum = 0;
  };

  Batches firstEpochOf(const Progress& progress) const;

  const DataSet& data_;
  const TrainingConfig& config_;
  std::map<std::string, std::int64_t> settings_;
  std::map<std::string, std::int64_t> feedsAtStart_;  // checksums; a listener may change a feed's array
  Division sampled_;                                  // of the run that took the samples, for its rank 0
  bool addsSamples_;
  Sample training_, validation_;
  bool isRandom_ = false;
};

}  // namespace dodiff::detail
