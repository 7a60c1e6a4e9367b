// What training needs of the processes of a Cluster. The MPI library provides it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dodiff/linalg/error.hpp"
#include "dodiff/linalg/ndarray.hpp"
#include "dodiff/train/cluster.hpp"

namespace dodiff::detail {

/// A point that all ranks come to, in the same order.
struct Meeting {
  std::string purpose;      // such as "sum gradients"
  std::uint64_t label = 0;  // of whatever else they must agree on
};

/// An error that every rank has, in the same words.
struct SharedFailure final : Error {
  using Error::Error;
};

/// No rank waits for one that will not come. If one fails or ends, or comes to another meeting than the rest,
/// each of them gets a SharedFailure at its next.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  /// Null for a process that is alone.
  static Ranks* of(const Cluster& cluster) { return cluster.size() == 1 ? nullptr : cluster.ranks_.get(); }

  static Cluster asCluster(std::shared_ptr<Ranks> ranks) {
    Cluster cluster;
    cluster.ranks_ = std::move(ranks);
    return cluster;
  }

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Each rank's bytes. It first finishes the sums.
  virtual std::vector<std::string> gather(const Meeting& meeting, std::string_view own) = 0;

  /// Begins to replace the values by their sums over the ranks. All get the same bits, in every run.
  virtual void startSum(const Meeting& meeting, const NDArray& values) = 0;
  virtual void finishSums() = 0;

  /// Takes the place of this rank's next meeting, and throws what the others do.
  [[noreturn]] virtual void fail(const std::string& message) = 0;
};

}  // namespace dodiff::detail
