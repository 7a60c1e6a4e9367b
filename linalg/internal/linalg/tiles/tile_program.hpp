// Running a TileSpec: precompiled loops, one after another, over tiles that stay in L1.
#pragma once

#include <cstddef>
#include <cstdint>

#include "linalg/threads/tasks.hpp"
#include "linalg/tiles/strips.hpp"
#include "linalg/tiles/tile_layout.hpp"

namespace dodiff::detail {

/// Threaded, and free of allocation.
class TileProgram {
 public:
  struct Arrays {
    const void* const* inputs;
    void* const* outputs;
    void* scratch;
  };

  /// With strips, the spec's width is theirs. If several lie side by side, it has no row functions or totals.
  explicit TileProgram(const TileSpec& spec, const Strips& strips = {}, LoopWriter* writer = nullptr);

  const TileLayout& layout() const { return layout_; }
  std::size_t scratchBytes() const;

  /// Calls `make(strip)` just before the tiles of each strip, and on the same thread.
  template <class Make>
  void operator()(const Arrays& arrays, const Make& make) const {
    run(arrays, &make,
        [](const void* context, std::int64_t strip) { (*static_cast<const Make*>(context))(strip); });
  }

  /// For a program without strips.
  void operator()(const Arrays& arrays) const { run(arrays, nullptr, nullptr); }

 private:
  using Maker = void (*)(const void* context, std::int64_t strip);

  void run(const Arrays& arrays, const void* context, Maker make) const {
    tasks_.run([&](std::int64_t begin, std::int64_t end) { runTask(arrays, begin, end, context, make); });
    if (!layout_.totals.empty()) storeTotals(arrays);
  }

  void runTask(const Arrays& arrays, std::int64_t begin, std::int64_t end, const void* context,
               Maker make) const;
  void storeTotals(const Arrays& arrays) const;

  TileLayout layout_;
  std::int64_t tileCount_, stripTiles_, across_;
  Tasks tasks_;  // of strips, which without a maker are single tiles
};

}  // namespace dodiff::detail
