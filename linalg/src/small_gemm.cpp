#include <algorithm>
#include <array>

#include "gemm.hpp"
#include "linalg/array_access.hpp"
#include "linalg/simd.hpp"
#include "linalg/type_set.hpp"

namespace dodiff::detail {
namespace {

/// A panel of b, two registers wide and this deep, fits in L1.
constexpr std::int64_t panelDepth = 128;

/// A tile of c is up to this many rows by two registers: twelve accumulators of the sixteen registers.
constexpr int tileRows = 6;

template <class T>
struct StridedMatrix {
  const T& at(std::int64_t row, std::int64_t column) const {
    return data[row * rowStride + column * columnStride];
  }
  StridedMatrix from(std::int64_t row, std::int64_t column) const {
    return {&at(row, column), rowStride, columnStride};
  }

  const T* data;
  std::int64_t rowStride, columnStride;
};

template <class T>
StridedMatrix<T> operand(const void* data, std::int64_t pitch, bool transposed) {
  return {static_cast<const T*>(data), transposed ? 1 : pitch, transposed ? pitch : 1};
}

/// A strip of c, and the part of b that goes into it, padded to whole registers.
template <class T>
struct Panel {
  const T* b;
  std::int64_t bPitch, depth, width, cPitch;
  bool adds;  // to what earlier panels left in c
};

template <int Rows, int Registers, class T>
void multiplyTile(const StridedMatrix<T>& a, const Panel<T>& panel, T* c) {
  std::array<std::array<Batch<T>, Registers>, Rows> sums;
  for (auto& row : sums) row.fill(Batch<T>(T{0}));
  for (std::int64_t k = 0; k < panel.depth; ++k) {
    std::array<Batch<T>, Registers> b;
    for (int j = 0; j < Registers; ++j) b[j] = load(panel.b + k * panel.bPitch + j * lanes<T>);
    for (int i = 0; i < Rows; ++i) {
      const Batch<T> factor(a.at(i, k));
      for (int j = 0; j < Registers; ++j) sums[i][j] = xsimd::fma(factor, b[j], sums[i][j]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 2
    for (int j = 0; j < Registers; ++j) {
      T* to = c + i * panel.cPitch + j * lanes<T>;
      const std::int64_t count = panel.width - j * lanes<T>;
      if (count >= lanes<T>) {
        (panel.adds ? sums[i][j] + load(to) : sums[i][j]).store_unaligned(to);
      } else {
        storePartial(panel.adds ? sums[i][j] + loadPartial(to, count) : sums[i][j], to, count);
      }
    }
  }
}

template <int Registers, class T>
void multiplyPanel(const StridedMatrix<T>& a, std::int64_t rows, const Panel<T>& panel, T* c) {
  std::int64_t row = 0;
  const auto tiles = [&]<int Rows>() {
    for (; row + Rows <= rows; row += Rows)
      multiplyTile<Rows, Registers>(a.from(row, 0), panel, c + row * panel.cPitch);
  };
  tiles.template operator()<tileRows>();
  tiles.template operator()<4>();
  tiles.template operator()<2>();
  tiles.template operator()<1>();
}

template <class T>
void multiply(const Gemm& gemm, const void* aData, const void* bData, void* cData) {
  constexpr std::int64_t panelWidth = 2 * lanes<T>;
  const auto a = operand<T>(aData, gemm.aPitch, gemm.adjointA);
  const auto b = operand<T>(bData, gemm.bPitch, gemm.adjointB);
  alignas(bufferAlignment) std::array<T, panelDepth * panelWidth> packed;

  for (std::int64_t column = 0; column < gemm.columns; column += panelWidth) {
    for (std::int64_t k = 0; k < gemm.depth; k += panelDepth) {
      Panel<T> panel{.b = &b.at(k, column),
                     .bPitch = b.rowStride,
                     .depth = std::min(panelDepth, gemm.depth - k),
                     .width = std::min(panelWidth, gemm.columns - column),
                     .cPitch = gemm.cPitch,
                     .adds = k != 0};
      if (b.columnStride != 1 || panel.width % lanes<T> != 0) {
        if (panel.width != panelWidth) std::fill_n(packed.begin(), panel.depth * panelWidth, T{0});
        for (std::int64_t j = 0; j < panel.width; ++j) {
          for (std::int64_t i = 0; i < panel.depth; ++i) packed[i * panelWidth + j] = b.at(k + i, column + j);
        }
        panel.b = packed.data();
        panel.bPitch = panelWidth;
      }
      const auto multiplyStrip = panel.width > lanes<T> ? multiplyPanel<2, T> : multiplyPanel<1, T>;
      multiplyStrip(a.from(0, k), gemm.rows, panel, static_cast<T*>(cData) + column);
    }
  }
}

}  // namespace

GemmFunction smallGemm(DataType type) {
  if (!types::floating.has(type)) return blasGemm(type);
  return dispatch<types::floating>(type, []<class T>() -> GemmFunction { return multiply<T>; });
}

}  // namespace dodiff::detail
