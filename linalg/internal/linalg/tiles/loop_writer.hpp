// What lets a tile program run several of its terms as one loop, which keeps them in the processor's
// registers.
#pragma once

#include <array>

#include "linalg/tiles/tile_spec.hpp"

namespace dodiff::detail {

/// An output may be one of the inputs.
using WrittenLoop = void (*)(const void* const* inputs, void* const* outputs, void* scratch,
                             std::int64_t count);

/// Neighbouring Map terms of a spec, all per row or none.
struct Chain {
  struct Input {
    std::size_t term;
    bool isRepeated;  // one element stands for all
  };

  std::size_t begin, end;
  std::size_t laneBytes;
  std::vector<Input> inputs = {};
  std::vector<std::size_t> outputs = {};    // terms
  std::array<std::int64_t, 2> counts = {};  // in a whole tile, and in the last
};

class LoopWriter {
 public:
  struct Loop {
    const FunctionAddress* entry;  // a WrittenLoop, by the time that the program runs
    std::size_t scratchBytes;
  };

  LoopWriter() = default;
  LoopWriter(const LoopWriter&) = delete;
  LoopWriter& operator=(const LoopWriter&) = delete;

  /// The size of the lanes that it can compute a function in: 0 if it cannot, and 1 for any size.
  virtual std::size_t laneBytes(const ElementCode& code) = 0;

  /// Whether it has the value of a term, which is then no input of its loops.
  virtual bool knows(const TileSpec::Term& term) = 0;

  virtual Loop write(const TileSpec& spec, const Chain& chain) = 0;

 protected:
  ~LoopWriter() = default;
};

/// The same spec with its terms in an order that makes long chains, and those chains with their first three
/// members set.
struct ChainedSpec {
  ChainedSpec(const TileSpec& given, LoopWriter& writer);

  TileSpec spec;
  std::vector<Chain> chains;
};

}  // namespace dodiff::detail
