#pragma once

#include <functional>
#include <future>

#include "batches/batches.hpp"
#include "train/ranks.hpp"

namespace dodiff::detail {

/// Holds this rank's parts of one batch after another. If the source allows it, it reads the next meanwhile.
class BatchLoader {
 public:
  using Seeds = std::function<std::uint64_t(std::int64_t batch)>;

  explicit BatchLoader(Batches batches, Ranks* ranks = nullptr)
      : batches_(std::move(batches)), ranks_(ranks) {}

  Batches& batches() { return batches_; }

  /// The first batch, or the one after the last. A resumed run may start with any.
  void load(std::int64_t batch, const Seeds& seedOf);

  /// Waits until the source is no longer in use.
  void settle() const;

  /// Of the whole batch.
  std::int64_t examples() const { return batches_.sizeOf(batch_); }

  /// A rank with no examples goes through the step on a copy of rank 0's, so that no op meets an empty batch.
  /// What it computes does not count.
  bool isIdle() const { return isIdle_; }

  const std::vector<BatchPart>& parts() const { return parts_; }

  /// For a step that goes through its parts several times. Those of arrays are gathered again, but a source
  /// is asked only once.
  void keepParts();

  /// Valid until the next call.
  const Arrays& arraysOf(std::size_t part);

 private:
  std::vector<Arrays> copiesOf(std::int64_t batch, std::uint64_t seed);

  Batches batches_;
  Ranks* ranks_;
  std::int64_t batch_ = 0;
  std::uint64_t seed_ = 0;
  bool isIdle_ = false;
  std::vector<BatchPart> parts_;
  std::vector<Arrays> held_;  // from part `firstHeld_` on
  std::size_t firstHeld_ = 0;
  std::future<std::vector<Arrays>> next_;
};

}  // namespace dodiff::detail
