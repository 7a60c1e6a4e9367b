// The innermost loops of our own matrix products.
#pragma once

#include <array>

#include "linalg/simd/simd.hpp"

namespace dodiff::detail {

inline constexpr int kernelRows = 6;

/// Those rows of so many accumulators leave registers for b and for an element of a.
#ifdef __AVX512F__
inline constexpr int kernelRegisters = 4;
#else
inline constexpr int kernelRegisters = 2;
#endif

/// A strip of c, up to `kernelRegisters` wide, and the part of b that goes into it, padded to whole
/// registers.
template <class T>
struct Panel {
  static constexpr std::int64_t mostWidth = kernelRegisters * lanes<T>;
  static constexpr std::int64_t lineSize = 64 / sizeof(T);

  /// What a block of rows fetches from: it asks for one cache line in each step, so a few fetch all the next
  /// panel.
  std::int64_t aheadOf(std::int64_t block) const {
    return ahead != 0 && block * lineSize < mostWidth ? ahead + block * depth * lineSize : 0;
  }

  const T* b;
  std::int64_t bPitch, depth, width;
  bool adds;               // to what earlier panels left in c
  std::int64_t ahead = 0;  // from b to the next panel, if that may have to come from memory
};

/// `matrices.row(i)` is row i of a, whose `at(k, j)` is the factor of step k for register j of the strip.
/// `matrices.result(i)` is where row i of the strip starts.
template <int Rows, int Registers, class T, class Matrices>
[[gnu::always_inline]] inline void multiplyBlock(const Matrices& matrices, std::int64_t first,
                                                 const Panel<T>& panel) {
  std::array<std::array<Batch<T>, Registers>, Rows> sums;
  std::array<decltype(matrices.row(0)), Rows> rows;
  for (int i = 0; i < Rows; ++i) {
    sums[i].fill(Batch<T>(T{0}));
    rows[i] = matrices.row(first + i);
  }
#pragma GCC unroll 2
  for (std::int64_t k = 0; k < panel.depth; ++k) {
    std::array<Batch<T>, Registers> b;
    if constexpr (Registers > 1)  // with one, the loads are already too many
      __builtin_prefetch(panel.b + panel.ahead + k * Panel<T>::lineSize, 0, 2);
    for (int j = 0; j < Registers; ++j) b[j] = load(panel.b + k * panel.bPitch + j * lanes<T>);
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < Registers; ++j) sums[i][j] = multiplyAdd(rows[i].at(k, j), b[j], sums[i][j]);
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < Rows; ++i) {
    T* strip = matrices.result(first + i);
#pragma GCC unroll 4
    for (int j = 0; j < Registers; ++j) {
      T* to = strip + j * lanes<T>;
      const std::int64_t count = j + 1 < Registers ? lanes<T> : panel.width - j * lanes<T>;
      storeUpTo(panel.adds ? sums[i][j] + loadUpTo(to, count) : sums[i][j], to, count);
    }
  }
}

/// With as few registers as cover the panel, which are at most `Registers`.
template <int Rows, int Registers, class T, class Matrices>
[[gnu::always_inline]] inline void multiplyNarrowBlock(const Matrices& matrices, std::int64_t first,
                                                       const Panel<T>& panel) {
  if constexpr (Registers > 1) {
    if (panel.width <= (Registers - 1) * lanes<T>)
      return multiplyNarrowBlock<Rows, Registers - 1>(matrices, first, panel);
  }
  multiplyBlock<Rows, Registers>(matrices, first, panel);
}

/// Fewer than eight accumulators would wait for each other, so a panel of half the width takes more rows.
inline constexpr int narrowRows = 8;
inline constexpr int narrowRegisters = kernelRegisters / 2;

/// How many of the rows that are left make the next block. The last two blocks share a short remainder, so
/// that neither has few accumulators.
template <class T>
std::int64_t rowsAtOnce(std::int64_t rows, const Panel<T>& panel) {
  if (panel.width <= narrowRegisters * lanes<T> && rows >= narrowRows) return narrowRows;
  return rows <= kernelRows ? rows : rows < kernelRows + 4 ? rows - 4 : kernelRows;
}

}  // namespace dodiff::detail
