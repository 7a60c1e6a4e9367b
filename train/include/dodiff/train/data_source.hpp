#pragma once

#include <cstdint>
#include <span>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

/// The examples of one batch.
struct BatchRequest {
  std::span<const std::int64_t> examples;  // each from 0 up to the source's size
  /// For random changes to them. Each step of training has its own, the same in a resumed run. In validation
  /// and in predict, it depends on the place of the batch and not on the epoch.
  std::uint64_t seed;
  /// With a cluster or `accumulate`, a step reads its examples in parts, each with a `seed` of its own. This
  /// one is the same for all the parts, and is the `seed` that a single request would have had.
  std::uint64_t stepSeed = seed;
};

/// Examples that are read or made a batch at a time.
class DataSource {
 public:
  virtual ~DataSource() = default;

  /// How many examples make an epoch.
  virtual std::int64_t size() const = 0;

  /// Their arrays, by placeholder, which need last only until the next call. Shapes may differ from batch to
  /// batch, at the cost of a plan for each. By default, it is called on the thread of fit or predict.
  virtual Arrays read(const BatchRequest& request) = 0;

  /// Whether the next batch may be read on another thread while this one is used. No read then overlaps
  /// another, or a listener. The source must not depend on the model's vars, or on what a listener does in
  /// onStep: the next batch has been read by then, but a resumed run reads it afterwards.
  virtual bool readsAhead() const { return false; }
};

}  // namespace dodiff
