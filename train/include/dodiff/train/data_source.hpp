#pragma once

#include <cstdint>
#include <span>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

struct BatchRequest {
  std::span<const std::int64_t> examples;  // each from 0 up to the source's size
  std::uint64_t seed;  // for random changes to them: each batch has its own, the same in a resumed run
};

/// Examples that are read or made a batch at a time.
class DataSource {
 public:
  virtual ~DataSource() = default;

  /// How many examples make an epoch.
  virtual std::int64_t size() const = 0;

  /// Their arrays, by placeholder, which need last only until the next call. Shapes may differ from batch to
  /// batch, at the cost of a plan for each.
  virtual Arrays read(const BatchRequest& request) = 0;
};

}  // namespace dodiff
