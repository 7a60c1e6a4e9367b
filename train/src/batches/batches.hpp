// Cutting examples into batches, and a batch into parts.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "dodiff/train/fit.hpp"

namespace dodiff::detail {

inline bool isGiven(const DataSet& data) { return data.source() != nullptr || !data.arrays().empty(); }

/// How many examples a step of training has.
std::int64_t stepSizeOf(const TrainingConfig& config);

/// How a batch is shared among ranks, and then read in parts. Ten examples on two ranks, in parts of three:
///
///   rank 0:  0 1 2   3 4        rank 1:  5 6 7   8 9
struct Division {
  static Division of(const TrainingConfig& config);

  bool divides() const { return partSize != INT64_MAX; }
  bool operator==(const Division&) const = default;

  std::int64_t rank = 0, ranks = 1;
  std::int64_t partSize = INT64_MAX;
};

/// Places in a batch.
struct BatchPart {
  std::int64_t first, count;
};

class Batches {
 public:
  /// Throws if there is not one batch.
  Batches(const DataSet& data, std::int64_t batchSize, bool dropLast = false, const Division& division = {});

  std::int64_t examples() const { return std::ssize(order_); }
  std::int64_t count() const { return count_; }
  std::int64_t sizeOf(std::int64_t batch) const { return std::min(size_, examples() - batch * size_); }

  /// This rank's. It has none if the batch is too short.
  std::vector<BatchPart> partsOf(std::int64_t batch) const;

  /// Until this is called, the examples are in their own order.
  void shuffle(std::uint64_t seed);

  /// A part, or by default the first. Valid until the next call.
  Arrays read(std::int64_t batch, std::uint64_t seed, const BatchPart& part);
  Arrays read(std::int64_t batch, std::uint64_t seed) { return read(batch, seed, partsOf(batch).at(0)); }

  /// Null if the examples are in arrays.
  const DataSource* usersSource() const { return own_ ? nullptr : source_; }

 private:
  std::unique_ptr<DataSource> own_;
  DataSource* source_;
  std::int64_t size_;
  Division division_;
  std::int64_t count_ = 0;
  std::vector<std::int64_t> order_;
};

}  // namespace dodiff::detail
