#include "linalg/array/strides.hpp"

#include <algorithm>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

Strides contiguousStrides(const Shape& shape) {
  Strides strides(shape.rank());
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Strides stridesOver(const Shape& small, const Shape& large, const Alignment& alignment) {
  if (small.rank() == 0 && !alignment) return Strides(large.rank());
  const auto axes = align(small, large, alignment);
  if (!axes) fail("shape {} does not broadcast to {}", small, large);
  const Strides own = contiguousStrides(small);
  Strides strides(large.rank());
  for (int i = 0; i < small.rank(); ++i) {
    if (small[i] != 1) strides[(*axes)[i]] = own[i];
  }
  return strides;
}

Dimension inBlocksOf(Dimension dimension, std::int64_t block) {
  dimension.size = ceilDivide(dimension.size, block);
  for (std::int64_t& stride : dimension.strides) stride *= block;
  return dimension;
}

std::int64_t positionCount(std::span<const Dimension> dimensions) {
  std::int64_t count = 1;
  for (const Dimension& dimension : dimensions) count *= dimension.size;
  return count;
}

Runs::Runs(const Shape& shape, std::span<const Strides> arrays) {
  if (shape.elementCount() == 0) {
    outer.push_back({.size = 0});
    return;
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Dimension next{.size = shape[axis]};
    if (next.size == 1) continue;
    bool merges = true;
    for (std::size_t array = 0; array < arrays.size(); ++array) {
      next.strides[array] = arrays[array][axis];
      merges = merges && run.strides[array] == next.strides[array] * next.size;
    }
    if (merges) {
      next.size *= run.size;
    } else if (run.size != 1) {
      outer.push_back(run);
    }
    run = next;
  }
}

}  // namespace dodiff::detail
