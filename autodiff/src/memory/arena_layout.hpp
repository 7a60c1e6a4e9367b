#pragma once

#include <cstddef>
#include <vector>

namespace dodiff::detail {

/// Memory that is in use from one step to another, both included.
struct Block {
  std::size_t bytes, first, last;
};

struct ArenaLayout {
  std::vector<std::size_t> offsets;  // aligned, by block
  std::size_t bytes = 0;
  std::size_t liveBytes = 0;  // the most that is in use at once
};

/// Lets blocks share memory whose lives do not overlap.
ArenaLayout layOutArena(std::vector<Block> blocks);

}  // namespace dodiff::detail
