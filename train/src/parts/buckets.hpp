#pragma once

#include <map>
#include <optional>
#include <vector>

#include "train/ranks.hpp"

namespace dodiff::detail::parts {

/// The memory of one step's sums. Small ones lie side by side in a bucket, which goes to the other ranks as
/// soon as it is full and all in it are final. All ranks must make their places, and finish them, in one
/// order.
class Buckets {
 public:
  struct Place {
    NDArray values;                     // unset
    std::optional<std::size_t> closes;  // the bucket that it fills, or that was too full for it
  };

  /// `ranks` may be null.
  explicit Buckets(Ranks* ranks) : ranks_(ranks) {}

  /// Ends the life of all places.
  void clear();

  Place place(const Shape& shape, DataType type, std::uint64_t label);

  /// This rank has no more to add there.
  void finish(const Place& place);

  /// Sends what is left, and waits for all. Each place must have been finished.
  void flush();

 private:
  struct Bucket {
    NDArray numbers;
    std::int64_t used = 0;
    std::uint64_t label = 0;
  };

  void send(std::size_t bucket);

  Ranks* ranks_;
  std::vector<Bucket> buckets_;  // kept from step to step
  std::size_t count_ = 0;        // that this step has used
  std::map<DataType, std::size_t> open_;
};

}  // namespace dodiff::detail::parts
