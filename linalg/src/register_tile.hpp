// The innermost loops of our own matrix products.
#pragma once

#include <array>

#include "linalg/simd.hpp"

namespace dodiff::detail {

/// A strip of c, up to two registers wide, and the part of b that goes into it, padded to whole registers.
template <class T>
struct Panel {
  static constexpr std::int64_t mostWidth = 2 * lanes<T>;
  static constexpr std::int64_t mostDepth = 128;  // so that it fits in L1

  const T* b;
  std::int64_t bPitch, depth, width;
  bool adds;  // to what earlier panels left in c
};

/// `matrices.row(i)` is row i of a, whose `at(k, j)` is the factor of step k for register j of the strip.
/// `matrices.result(i)` is where row i of the strip starts.
template <int Rows, int Registers, class T, class Matrices>
[[gnu::always_inline]] inline void multiplyTile(const Matrices& matrices, std::int64_t first,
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
      for (int j = 0; j < Registers; ++j) sums[i][j] = xsimd::fma(rows[i].at(k, j), b[j], sums[i][j]);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    T* strip = matrices.result(first + i);
#pragma GCC unroll 2
    for (int j = 0; j < Registers; ++j) {
      T* to = strip + j * lanes<T>;
      const std::int64_t count = j + 1 < Registers ? lanes<T> : panel.width - j * lanes<T>;
      storeUpTo(panel.adds ? sums[i][j] + loadUpTo(to, count) : sums[i][j], to, count);
    }
  }
}

/// The largest tile is six rows by two registers: twelve accumulators of the sixteen registers.
template <class T, class Matrices>
void multiplyPanel(const Matrices& matrices, std::int64_t rows, const Panel<T>& panel) {
  std::int64_t row = 0;
  const auto tiles = [&]<int Rows>() {
    for (; row + Rows <= rows; row += Rows) {
      if (panel.width > lanes<T>) {
        multiplyTile<Rows, 2>(matrices, row, panel);
      } else {
        multiplyTile<Rows, 1>(matrices, row, panel);
      }
    }
  };
  tiles.template operator()<6>();
  tiles.template operator()<4>();
  tiles.template operator()<2>();
  tiles.template operator()<1>();
}

}  // namespace dodiff::detail
