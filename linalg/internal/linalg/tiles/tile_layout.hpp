// How a TileSpec is run: the size of its tiles, where each term lies, and the steps that compute a tile.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "linalg/tiles/loop_writer.hpp"

namespace dodiff::detail {

struct TileLayout {
  /// With `stripRows`, a tile's rows divide that many. A writer changes neither the tiles nor their cost, on
  /// which the order of sums depends.
  explicit TileLayout(const TileSpec& spec, std::int64_t stripRows = 0, LoopWriter* writer = nullptr);

  /// Whether each tile of the output is written only after the same tile of the input is last read.
  bool mayOverwrite(std::size_t output, std::size_t input) const;

  /// Where a term's current tile is. A register is a tile's worth of the running thread's stack.
  struct Slot {
    enum class Home : std::uint8_t { Input, Output, Register };

    Home home;
    std::size_t index;         // of the input or the output
    std::int64_t offset;       // of the first tile, in bytes
    std::int64_t advance = 0;  // from each tile to the next
    bool streams = false;      // the tiles lie end to end
  };

  struct Step {
    enum class Kind : std::uint8_t {
      Map,
      MapRows,
      Chain,
      Locate,  // the walk is one run within a tile, so the result need only point there
      Gather,
      Assemble,  // a mosaic, at which the result points; its operand is room for a copy
      Spread,
      Scatter,
      Total,
    };

    Kind kind;
    bool perRow;
    unsigned repeated = 0;
    std::size_t result = 0;  // slots
    std::array<std::size_t, maxElementInputs> operands = {};
    ElementLoop loop = nullptr;
    RowLoop rowLoop = nullptr;
    std::int64_t size = 0;  // of an element that it moves
    std::size_t index = 0;  // of its walk, its mosaic, its total or its loop
  };

  struct Total {
    /// Whether each tile is summed at once. That does not pay for the few values that a tile's rows give.
    bool sumsTiles() const { return rule.columns == 1 && !perRow; }

    TileSpec::Total rule;
    DataType type;
    bool perRow;
    std::size_t output;
    std::size_t slot;    // the running sums of whole tiles, unless it sumsTiles
    std::size_t offset;  // among all the totals' columns
  };

  /// The written loop for a chain of terms.
  struct Loop {
    const FunctionAddress* entry;
    std::vector<std::size_t> inputs, outputs;  // slots
    std::size_t scratch;                       // and another
  };

  /// Bytes of an array's next tile, to ask the memory for before a step.
  struct Prefetch {
    std::size_t step, slot;
    std::int64_t begin, end;
  };

  std::int64_t count, width;
  std::int64_t tile = 0, tileRows = 0;
  std::int64_t cost = 0;  // of a tile, as grainFor counts it
  std::size_t registerBytes = 0;
  std::size_t totalColumns = 0;
  std::vector<Slot> slots;
  std::vector<Step> setup;  // what is the same for every tile, such as a bias repeated down the rows
  std::vector<Step> steps;
  std::vector<Walk> walks;
  std::vector<std::shared_ptr<const Mosaic>> mosaics;
  std::vector<Total> totals;
  std::vector<Loop> loops;
  std::vector<Prefetch> prefetches;
};

}  // namespace dodiff::detail
