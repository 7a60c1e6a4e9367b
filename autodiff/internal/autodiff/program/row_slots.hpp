#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "linalg/array/workspace.hpp"

namespace dodiff::detail {

/// Gives each row that some indices name a slot of its own, in time and memory that follow the indices and
/// not the array. It is a hash table with linear probing, unless the array is so short that rows are slots.
class RowSlots {
 public:
  RowSlots(std::int64_t length, std::int64_t indices)
      : bits_(static_cast<int>(std::bit_width(2 * static_cast<std::uint64_t>(indices) + 1))),
        isHashed_(length > std::int64_t{4} << bits_),
        count_(isHashed_ ? std::int64_t{1} << bits_ : length) {}

  std::int64_t count() const { return count_; }

  void layOut(Workspace& space) { rows_ = space.take<std::int64_t>(isHashed_ ? count_ : 0); }
  void clear() const { std::fill_n(rows_, isHashed_ ? count_ : 0, vacant); }

  std::int64_t slotOf(std::int64_t row) const {
    if (!isHashed_) return row;
    constexpr std::uint64_t goldenRatio = 0x9E3779B97F4A7C15;  // Fibonacci hashing
    auto slot = static_cast<std::int64_t>(row * goldenRatio >> (64 - bits_));
    while (rows_[slot] != row && rows_[slot] != vacant) slot = (slot + 1) & (count_ - 1);
    rows_[slot] = row;
    return slot;
  }

 private:
  static constexpr std::int64_t vacant = -1;

  int bits_;
  bool isHashed_;
  std::int64_t count_;
  std::int64_t* rows_ = nullptr;  // by slot
};

}  // namespace dodiff::detail
