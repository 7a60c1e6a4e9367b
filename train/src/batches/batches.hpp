// Cutting examples into batches.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "dodiff/train/fit.hpp"

namespace dodiff::detail {

inline bool isGiven(const DataSet& data) { return data.source() != nullptr || !data.arrays().empty(); }

class Batches {
 public:
  /// Throws if there is not one batch.
  Batches(const DataSet& data, std::int64_t batchSize, bool dropLast = false);

  std::int64_t examples() const { return std::ssize(order_); }
  std::int64_t count() const { return count_; }
  std::int64_t sizeOf(std::int64_t batch) const { return std::min(size_, examples() - batch * size_); }

  /// Until this is called, the examples are in their own order.
  void shuffle(std::uint64_t seed);

  /// Valid until the next call.
  Arrays read(std::int64_t batch, std::uint64_t seed);

 private:
  std::unique_ptr<DataSource> own_;
  DataSource* source_;
  std::int64_t size_;
  std::int64_t count_ = 0;
  std::vector<std::int64_t> order_;
};

}  // namespace dodiff::detail
