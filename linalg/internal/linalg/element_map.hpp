// Running an elementwise loop over broadcast or permuted operands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

#include "linalg/strides.hpp"
#include "linalg/tasks.hpp"

namespace dodiff::detail {

inline constexpr std::size_t maxElementInputs = maxWalkedArrays - 1;

/// Computes `count` results from as many elements of each input. An input whose bit is set in `repeated`
/// is one element that stands for all. `out` may be one of the inputs.
using ElementLoop = void (*)(std::int64_t count, void* out, const void* const* inputs, unsigned repeated);

/// The same with no input repeated.
using RunExpression = void (*)(std::int64_t count, void* out, const void* const* inputs);

/// One elementwise function, for one combination of types.
struct ElementCode {
  DataType result;
  ElementLoop loop;          // for plans
  RunExpression expression;  // for forward kernels
  bool canFail = false;
};

/// The code that converts between two types, or copies within one. Floats are truncated toward zero and
/// saturate, with NaN as 0; integers wrap; a complex number gives its real part.
ElementCode conversion(DataType from, DataType to);

/// Gives each run of `out` to the code's expression, one after another. `strides` walk each input.
void mapRuns(const ElementCode& code, std::span<const NDArray> inputs, std::span<const Strides> strides,
             const NDArray& out);

/// The same, prepared for one shape: threaded, free of allocation, and quick on short runs too, which
/// it joins into tiles.
class ElementMap {
 public:
  ElementMap(const ElementCode& code, const Shape& shape, std::span<const DataType> inputTypes,
             std::span<const Strides> strides);

  void operator()(void* out, const void* const* inputs) const {
    if (direct_) return loop_(run_.size, out, inputs, repeated_);
    tasks_.run([&](std::int64_t begin, std::int64_t end) { runTiles(begin, end, out, inputs); });
  }

 private:
  void chooseTiles();
  void runTiles(std::int64_t begin, std::int64_t end, void* out, const void* const* inputs) const;

  ElementLoop loop_;
  bool direct_ = false;    // one call of the loop does everything
  unsigned repeated_ = 0;  // the inputs that are one value across a tile
  unsigned gathered_ = 0;  // the inputs whose tile is first copied into a contiguous buffer
  Dimension run_;
  Dimension rows_;  // the dimension just outside the run
  std::size_t inputCount_;
  Offsets elementSizes_ = {};  // the inputs', then the output's
  std::int64_t tileRows_ = 1;  // more than 1 only if a tile holds whole runs
  std::int64_t tileColumns_ = 1;
  std::vector<Dimension> tiles_;
  Tasks tasks_;
};

}  // namespace dodiff::detail
