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

  /// Calls `make(strip)` just before the tiles of each strip, and on the same thread. That returns where the
  /// input starts, or would if all of it lay as this strip does.
  template <class Make>
  void operator()(const Arrays& arrays, std::size_t input, const Make& make) const {
    run(arrays, {input, &make, [](const void* context, std::int64_t strip) -> void* {
                   return (*static_cast<const Make*>(context))(strip);
                 }});
  }

  /// For a program without strips.
  void operator()(const Arrays& arrays) const { run(arrays, {}); }

 private:
  struct Maker {
    std::size_t input;
    const void* context;
    void* (*make)(const void* context, std::int64_t strip);
  };

  void run(const Arrays& arrays, const Maker& maker) const {
    tasks_.run([&](std::int64_t begin, std::int64_t end) { runTask(arrays, begin, end, maker); });
    if (!layout_.totals.empty()) storeTotals(arrays);
  }

  void runTask(const Arrays& arrays, std::int64_t begin, std::int64_t end, const Maker& maker) const;
  void storeTotals(const Arrays& arrays) const;

  TileLayout layout_;
  std::int64_t tileCount_, stripTiles_, across_;
  Tasks tasks_;  // of strips, which without a maker are single tiles
};

}  // namespace dodiff::detail
