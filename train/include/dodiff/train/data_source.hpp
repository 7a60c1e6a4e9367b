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
};

/// Examples that are read or made a batch at a time.
class DataSource {
 public:
  virtual ~DataSource() = default;

  /// How many examples make an epoch.
  virtual std::int64_t size() const = 0;

  /// Their arrays, by placeholder, which need last only until the next call. Shapes may differ from batch to
  /// batch, at the cost of a plan for each. It is called on the thread of fit or predict.
  virtual Arrays read(const BatchRequest& request) = 0;
};

}  // namespace dodiff
