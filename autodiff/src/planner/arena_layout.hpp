#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace dodiff::detail {

/// Hands out aligned offsets in an arena that grows as needed: each block from the smallest gap that fits.
class ArenaLayout {
 public:
  std::size_t allocate(std::size_t bytes);
  void release(std::size_t offset, std::size_t bytes);

  std::size_t size() const { return size_; }

  /// The most that was handed out at once.
  std::size_t peak() const { return peak_; }

 private:
  void addGap(std::size_t offset, std::size_t bytes);
  void removeGap(std::size_t offset, std::size_t bytes);

  std::map<std::size_t, std::size_t> gapsByOffset_;           // to their sizes; no two are adjacent
  std::set<std::pair<std::size_t, std::size_t>> gapsBySize_;  // with their offsets
  std::size_t size_ = 0;
  std::size_t used_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace dodiff::detail
