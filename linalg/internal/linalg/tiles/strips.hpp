#pragma once

#include <cstdint>

namespace dodiff::detail {

/// How a matrix is made piece by piece, so that a tile program can finish each piece while it is in the
/// cache. The strips are counted across, and then down. The last ones may have fewer rows.
struct Strips {
  std::int64_t rows = 0;    // 0 if it is not made in strips
  std::int64_t across = 1;  // how many lie side by side, all equally wide
  std::int64_t cost = 0;    // of one, as grainFor counts it
};

}  // namespace dodiff::detail
