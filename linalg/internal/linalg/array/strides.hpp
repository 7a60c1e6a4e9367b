// Walking several strided arrays together, in as few and as long runs as their layouts allow.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "linalg/array/shape_rules.hpp"

namespace dodiff::detail {

/// In elements, one for each axis. A stride of 0 repeats.
using Strides = std::vector<std::int64_t>;

Strides contiguousStrides(const Shape& shape);

/// The strides that walk a contiguous `small` as `large` is walked. The shapes must fit.
Strides stridesOver(const Shape& small, const Shape& large, const Alignment& alignment = {});

constexpr std::int64_t ceilDivide(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

inline constexpr int maxWalkedArrays = 4;
using Offsets = std::array<std::int64_t, maxWalkedArrays>;

struct Dimension {
  std::int64_t size = 1;
  Offsets strides = {};

  bool operator==(const Dimension&) const = default;
};

/// The dimension that steps over `block` positions of this one at a time.
Dimension inBlocksOf(Dimension dimension, std::int64_t block);

std::int64_t positionCount(std::span<const Dimension> dimensions);

struct Runs {
  /// Drops axes of size 1, and merges neighbours that every array walks as one.
  Runs(const Shape& shape, std::span<const Strides> arrays);

  bool operator==(const Runs&) const = default;

  std::vector<Dimension> outer;  // an empty shape has one of size 0
  Dimension run;                 // the innermost
};

/// Counts through the positions of some dimensions, the last fastest, and keeps each array's offset.
class Odometer {
 public:
  Odometer(std::span<const Dimension> dimensions, std::int64_t start) : dimensions_(dimensions) {
    for (std::size_t axis = dimensions.size(); axis-- > 0;) {
      indices_[axis] = 0;
      if (start == 0) continue;
      indices_[axis] = start % dimensions[axis].size;
      start /= dimensions[axis].size;
      move(axis, indices_[axis]);
    }
  }

  std::int64_t offset(std::size_t array) const { return offsets_[array]; }
  std::int64_t index(std::size_t axis) const { return indices_[axis]; }

  void next() {
    for (std::size_t axis = dimensions_.size(); axis-- > 0;) {
      if (++indices_[axis] < dimensions_[axis].size) return move(axis, 1);
      move(axis, 1 - indices_[axis]);
      indices_[axis] = 0;
    }
  }

 private:
  void move(std::size_t axis, std::int64_t steps) {
    for (std::size_t array = 0; array < offsets_.size(); ++array) {
      offsets_[array] += steps * dimensions_[axis].strides[array];
    }
  }

  std::span<const Dimension> dimensions_;
  Offsets offsets_ = {};
  std::array<std::int64_t, Shape::maxRank + 2> indices_;  // cutting into blocks can add two dimensions
};

/// Calls `visit(odometer)` at each position.
template <class Visit>
void forEachPosition(std::span<const Dimension> dimensions, const Visit& visit) {
  Odometer at(dimensions, 0);
  for (std::int64_t left = positionCount(dimensions); left > 0; --left, at.next()) visit(at);
}

}  // namespace dodiff::detail
