#include "memory/arena_layout.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// Hands out offsets in an arena that grows as needed: each block from the smallest gap that fits.
class Gaps {
 public:
  std::size_t allocate(std::size_t bytes) {
    if (const auto fit = bySize_.lower_bound({bytes, 0}); fit != bySize_.end()) {
      const auto [gapBytes, offset] = *fit;
      remove(offset, gapBytes);
      if (gapBytes > bytes) add(offset + bytes, gapBytes - bytes);
      return offset;
    }
    const std::size_t offset = takeGapThatEndsAt(size_);
    size_ = offset + bytes;
    if (size_ > std::size_t{1} << 62U) fail("out of memory: the plan needs more than 2^62 bytes");
    return offset;
  }

  void release(std::size_t offset, std::size_t bytes) {
    std::size_t end = offset + bytes;
    if (const auto after = byOffset_.find(end); after != byOffset_.end()) {
      end += after->second;
      remove(after->first, after->second);
    }
    const std::size_t start = takeGapThatEndsAt(offset);
    add(start, end - start);
  }

  std::size_t size() const { return size_; }

 private:
  /// Returns its start, or `end` if there is none.
  std::size_t takeGapThatEndsAt(std::size_t end) {
    const auto next = byOffset_.lower_bound(end);
    if (next == byOffset_.begin()) return end;
    const auto [offset, bytes] = *std::prev(next);
    if (offset + bytes != end) return end;
    remove(offset, bytes);
    return offset;
  }

  void add(std::size_t offset, std::size_t bytes) {
    byOffset_.emplace(offset, bytes);
    bySize_.emplace(bytes, offset);
  }

  void remove(std::size_t offset, std::size_t bytes) {
    byOffset_.erase(offset);
    bySize_.erase({bytes, offset});
  }

  std::map<std::size_t, std::size_t> byOffset_;           // to their sizes; no two are adjacent
  std::set<std::pair<std::size_t, std::size_t>> bySize_;  // with their offsets
  std::size_t size_ = 0;
};

ArenaLayout inOrderOfTime(const std::vector<Block>& blocks) {
  ArenaLayout layout{std::vector<std::size_t>(blocks.size())};
  Gaps gaps;
  std::multimap<std::size_t, std::size_t> live;  // by their last steps
  std::size_t used = 0;
  std::vector<std::size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  const auto startOf = [&](std::size_t block) { return std::pair(blocks[block].first, block); };
  if (!std::ranges::is_sorted(order, {}, startOf)) std::ranges::sort(order, {}, startOf);
  for (const std::size_t block : order) {
    if (blocks[block].bytes == 0) continue;
    for (; !live.empty() && live.begin()->first < blocks[block].first; live.erase(live.begin())) {
      const std::size_t dead = live.begin()->second;
      gaps.release(layout.offsets[dead], blocks[dead].bytes);
      used -= blocks[dead].bytes;
    }
    layout.offsets[block] = gaps.allocate(blocks[block].bytes);
    live.emplace(blocks[block].last, block);
    layout.liveBytes = std::max(layout.liveBytes, used += blocks[block].bytes);
  }
  layout.bytes = gaps.size();
  return layout;
}

/// Each block goes as low as it can among the larger ones. This packs better, but takes quadratic time.
ArenaLayout inOrderOfSize(const std::vector<Block>& blocks, std::size_t liveBytes) {
  ArenaLayout layout{std::vector<std::size_t>(blocks.size()), 0, liveBytes};
  std::vector<std::size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t block) { return std::pair(SIZE_MAX - blocks[block].bytes, block); });
  std::vector<std::size_t> placed;  // by offset
  for (const std::size_t block : order) {
    const auto [bytes, first, last] = blocks[block];
    std::size_t& offset = layout.offsets[block];
    for (const std::size_t other : placed) {
      if (layout.offsets[other] >= offset + bytes) break;
      if (blocks[other].first <= last && first <= blocks[other].last)
        offset = std::max(offset, layout.offsets[other] + blocks[other].bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {},
                                           [&](std::size_t other) { return layout.offsets[other]; }),
                  block);
    layout.bytes = std::max(layout.bytes, offset + bytes);
  }
  return layout;
}

}  // namespace

ArenaLayout layOutArena(std::vector<Block> blocks) {
  constexpr std::size_t mostToSort = 2000;
  for (Block& block : blocks) block.bytes = alignedSize(block.bytes);
  ArenaLayout layout = inOrderOfTime(blocks);
  if (layout.bytes - layout.liveBytes <= layout.liveBytes / 16 || blocks.size() > mostToSort) return layout;
  ArenaLayout sorted = inOrderOfSize(blocks, layout.liveBytes);
  return std::move(sorted.bytes < layout.bytes ? sorted : layout);
}

}  // namespace dodiff::detail
