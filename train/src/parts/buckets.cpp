#include "parts/buckets.hpp"

#include <utility>

#include "autodiff/fingerprint.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail::parts {
namespace {

/// A network of 10 Gbit/s takes 0.8 ms for this, beside which its latency does not matter.
constexpr std::size_t bucketBytes = 1 << 20;

}  // namespace

void Buckets::clear() {
  count_ = 0;
  open_.clear();
}

Buckets::Place Buckets::place(const Shape& shape, DataType type, std::uint64_t label) {
  const DataType real = realTypeOf(type);
  const auto count = static_cast<std::int64_t>(byteCount(shape, type) / sizeOf(real));
  const auto usual = static_cast<std::int64_t>(bucketBytes / sizeOf(real));
  const bool isAlone = count >= usual;
  std::optional<std::size_t> closes;
  if (isAlone) {
    closes = count_;
  } else if (open_.contains(real) && buckets_[open_.at(real)].used + count > usual) {
    closes = open_.extract(real).mapped();
  }
  const std::size_t index = isAlone ? count_ : open_.try_emplace(real, count_).first->second;
  if (index == count_) {
    buckets_.resize(std::max(buckets_.size(), ++count_));
    NDArray numbers = buckets_[index].numbers;
    if (numbers.dataType() != real || numbers.elementCount() != std::max(count, usual))
      numbers = allocateArray({std::max(count, usual)}, real);
    buckets_[index] = {numbers};
  }
  Bucket& bucket = buckets_[index];
  bucket.label = hashed(bucket.label ^ label, {reinterpret_cast<const char*>(std::to_address(shape.begin())),
                                               shape.rank() * sizeof(std::int64_t)});
  const NDArray own = bucket.numbers.rows(bucket.used, bucket.used + count);
  bucket.used += count;
  return {ArrayAccess::make(shape, type, ArrayAccess::owner(own), false), closes};
}

void Buckets::finish(const Place& place) {
  if (place.closes) send(*place.closes);
}

void Buckets::flush() {
  for (const auto& [type, bucket] : std::exchange(open_, {})) send(bucket);
  if (ranks_ != nullptr) ranks_->finishSums();
}

void Buckets::send(std::size_t bucket) {
  const auto& [numbers, used, label] = buckets_[bucket];
  if (ranks_ != nullptr) ranks_->startSum({"sum gradients and figures", label}, numbers.rows(0, used));
}

}  // namespace dodiff::detail::parts
