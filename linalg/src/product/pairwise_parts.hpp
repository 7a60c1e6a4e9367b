#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace dodiff::detail {

/// Adds up `count` arrays of `size` elements, which start at `partAt(i)`, into the first. This is pairwise
/// summation, whose error grows only with the logarithm of the count. It overwrites the other arrays.
template <class PartAt>
void addPairwise(std::int64_t count, std::int64_t size, const PartAt& partAt) {
  for (std::int64_t distance = 1; distance < count; distance *= 2) {
    for (std::int64_t i = 0; i + distance < count; i += 2 * distance)
      std::transform(partAt(i), partAt(i) + size, partAt(i + distance), partAt(i), std::plus());
  }
}

}  // namespace dodiff::detail
