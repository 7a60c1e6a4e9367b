// An elementwise function as a formula and as a precompiled loop, and the plain way to run one over broadcast
// operands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dodiff/linalg/ndarray.hpp"

#include "linalg/array/strides.hpp"
#include "linalg/formulas/formula.hpp"

namespace dodiff::detail {

inline constexpr std::size_t maxElementInputs = maxWalkedArrays - 1;

/// Computes `count` results from as many elements of each input. An input whose bit is set in `repeated`
/// is one element that stands for all. `out` may be one of the inputs.
using ElementLoop = void (*)(std::int64_t count, void* out, const void* const* inputs, unsigned repeated);

/// Rough costs of an element, in additions. They decide what is worth sharing among threads.
inline constexpr int approximationCost = 8;
inline constexpr int libraryCallCost = 100;

/// One elementwise function, for one combination of types.
struct ElementCode {
  DataType result;
  Formula (*formula)();              // for a back end that writes its own code
  ElementLoop loop;                  // for the CPU's tile programs
  FunctionAddress single = nullptr;  // for forward kernels: the function of one element, if it has one
  int cost = 1;
  bool canFail = false;
};

/// The code that converts between two types as number::converted does, or copies within one.
ElementCode conversion(DataType from, DataType to);

/// Computes each run of `out` by an xtensor expression, one after another. `strides` walk each input.
void mapRuns(const ElementCode& code, std::span<const NDArray> inputs, std::span<const Strides> strides,
             const NDArray& out);

}  // namespace dodiff::detail
