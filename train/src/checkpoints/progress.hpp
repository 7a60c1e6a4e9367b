#pragma once

#include <cstdint>

#include "dodiff/train/fit.hpp"

#include "checkpoints/checkpoint_fields.hpp"
#include "metrics/figures.hpp"
#include "seeds.hpp"

namespace dodiff::detail {

/// Only a listener can ask for a checkpoint, though it may be one of another rank.
inline bool mayBeSaved(const TrainingConfig& config) {
  return !config.listeners.empty() || config.cluster.size() > 1;
}

/// How far a call of fit has come. With the graph's vars and states, it is all that the call needs to go on.
struct Progress {
  /// The seeds of an epoch's shuffle and of a step's batch, by their numbers in this call.
  std::uint64_t shuffleSeed(std::uint64_t seed, std::int64_t epoch) const {
    return derivedSeed(seed, "shuffle", firstEpoch + epoch);
  }
  std::uint64_t batchSeed(std::uint64_t seed, std::int64_t number) const {
    return derivedSeed(seed, "batch", firstStep + number);
  }

  void write(Fields& fields) const;

  /// The history must have its curves, and the totals their sizes.
  void read(const Fields& fields);

  std::int64_t firstEpoch = 0;  // where the shuffles and the seeds start, after those of earlier calls
  std::int64_t firstStep = 0;
  std::int64_t stepsBefore = 0;  // that the graph had been fitted by
  std::int64_t batch = 0;        // how many of this epoch's are done
  std::int64_t step = 0;
  double loss = 0;
  double rateFactor = 1;
  Totals totals = {};
  History history = {};
};

}  // namespace dodiff::detail
