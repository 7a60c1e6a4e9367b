#include "planner/arena_layout.hpp"

#include <algorithm>
#include <iterator>

#include "linalg/array_access.hpp"
#include "linalg/fail.hpp"

namespace dodiff::detail {

std::size_t ArenaLayout::allocate(std::size_t bytes) {
  bytes = alignedSize(bytes);
  if (bytes == 0) return 0;
  peak_ = std::max(peak_, used_ += bytes);
  if (const auto fit = gapsBySize_.lower_bound({bytes, 0}); fit != gapsBySize_.end()) {
    const auto [gapBytes, offset] = *fit;
    removeGap(offset, gapBytes);
    if (gapBytes > bytes) addGap(offset + bytes, gapBytes - bytes);
    return offset;
  }
  std::size_t offset = size_;
  if (!gapsByOffset_.empty()) {  // a gap at the end is the start of the new block
    const auto [lastOffset, lastBytes] = *gapsByOffset_.rbegin();
    if (lastOffset + lastBytes == size_) {
      removeGap(lastOffset, lastBytes);
      offset = lastOffset;
    }
  }
  size_ = offset + bytes;
  if (size_ > std::size_t{1} << 62U) fail("out of memory: the plan needs more than 2^62 bytes");
  return offset;
}

void ArenaLayout::release(std::size_t offset, std::size_t bytes) {
  bytes = alignedSize(bytes);
  if (bytes == 0) return;
  used_ -= bytes;
  if (const auto after = gapsByOffset_.find(offset + bytes); after != gapsByOffset_.end()) {
    bytes += after->second;
    removeGap(after->first, after->second);
  }
  if (const auto next = gapsByOffset_.lower_bound(offset); next != gapsByOffset_.begin()) {
    const auto [beforeOffset, beforeBytes] = *std::prev(next);
    if (beforeOffset + beforeBytes == offset) {
      removeGap(beforeOffset, beforeBytes);
      offset = beforeOffset;
      bytes += beforeBytes;
    }
  }
  addGap(offset, bytes);
}

void ArenaLayout::addGap(std::size_t offset, std::size_t bytes) {
  gapsByOffset_.emplace(offset, bytes);
  gapsBySize_.emplace(bytes, offset);
}

void ArenaLayout::removeGap(std::size_t offset, std::size_t bytes) {
  gapsByOffset_.erase(offset);
  gapsBySize_.erase({bytes, offset});
}

}  // namespace dodiff::detail
