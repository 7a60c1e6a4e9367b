// An elementwise function as precompiled loops, and the plain way to run one over broadcast operands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dodiff/linalg/ndarray.hpp"

#include "linalg/array/strides.hpp"

namespace dodiff::detail {

inline constexpr std::size_t maxElementInputs = maxWalkedArrays - 1;

/// Computes `count` results from as many elements of each input. An input whose bit is set in `repeated`
/// is one element that stands for all. `out` may be one of the inputs.
using ElementLoop = void (*)(std::int64_t count, void* out, const void* const* inputs, unsigned repeated);

/// The same with no input repeated.
using RunExpression = void (*)(std::int64_t count, void* out, const void* const* inputs);

/// Rough costs of an element, in additions. They decide what is worth sharing among threads.
inline constexpr int approximationCost = 8;
inline constexpr int libraryCallCost = 100;

/// One elementwise function, for one combination of types.
struct ElementCode {
  DataType result;
  ElementLoop loop;          // for plans
  RunExpression expression;  // for forward kernels
  int cost = 1;
  bool canFail = false;
};

/// The code that converts between two types, or copies within one. Floats are truncated toward zero and
/// saturate, with NaN as 0; integers wrap; a complex number gives its real part.
ElementCode conversion(DataType from, DataType to);

/// Gives each run of `out` to the code's expression, one after another. `strides` walk each input.
void mapRuns(const ElementCode& code, std::span<const NDArray> inputs, std::span<const Strides> strides,
             const NDArray& out);

}  // namespace dodiff::detail
