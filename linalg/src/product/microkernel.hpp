// The innermost loops of our own matrix products.
#pragma once

#include <array>

#include "linalg/simd/simd.hpp"

namespace dodiff::detail {

/// Six rows of so many accumulators leave registers for b and for an element of a.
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
  static constexpr std::int64_t mostDepth = 128;  // so that it fits in L1

  const T* b;
  std::int64_t bPitch, depth, width;
  bool adds;  // to what earlier panels left in c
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

template <class T, class Matrices>
void multiplyPanel(const Matrices& matrices, std::int64_t rows, const Panel<T>& panel) {
  std::int64_t row = 0;
  const auto blocks = [&]<int Rows, int Registers = kernelRegisters>() {
    for (; row + Rows <= rows; row += Rows) multiplyNarrowBlock<Rows, Registers>(matrices, row, panel);
  };
  if (panel.width <= narrowRegisters * lanes<T>) blocks.template operator()<narrowRows, narrowRegisters>();
  blocks.template operator()<6>();
  blocks.template operator()<4>();
  blocks.template operator()<2>();
  blocks.template operator()<1>();
}

}  // namespace dodiff::detail
