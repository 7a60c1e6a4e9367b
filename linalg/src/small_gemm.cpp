#include <algorithm>
#include <array>

#include "gemm.hpp"
#include "linalg/array_access.hpp"
#include "linalg/type_set.hpp"
#include "register_tile.hpp"

namespace dodiff::detail {
namespace {

template <class T>
struct StridedMatrix {
  StridedMatrix(const void* first, std::int64_t pitch, bool transposed)
      : data(static_cast<const T*>(first)),
        rowStride(transposed ? 1 : pitch),
        columnStride(transposed ? pitch : 1) {}

  const T& at(std::int64_t row, std::int64_t column) const {
    return data[row * rowStride + column * columnStride];
  }

  const T* data;
  std::int64_t rowStride, columnStride;
};

template <class T>
struct StridedOperands {
  struct Row {
    Batch<T> at(std::int64_t k, int /*j*/) const { return Batch<T>(first[k * stride]); }
    const T* first;
    std::int64_t stride;
  };

  Row row(std::int64_t i) const { return {&a.at(i, firstStep), a.columnStride}; }
  T* result(std::int64_t i) const { return c + i * cPitch; }

  StridedMatrix<T> a;
  std::int64_t firstStep;
  T* c;
  std::int64_t cPitch;
};

template <class T>
void multiply(const Gemm& gemm, const void* aData, const void* bData, void* cData) {
  constexpr std::int64_t width = Panel<T>::mostWidth;
  constexpr std::int64_t depth = Panel<T>::mostDepth;
  const StridedMatrix<T> a(aData, gemm.aPitch, gemm.adjointA);
  const StridedMatrix<T> b(bData, gemm.bPitch, gemm.adjointB);
  alignas(bufferAlignment) std::array<T, depth * width> packed;

  for (std::int64_t column = 0; column < gemm.columns; column += width) {
    for (std::int64_t k = 0; k < gemm.depth; k += depth) {
      Panel<T> panel{.b = &b.at(k, column),
                     .bPitch = b.rowStride,
                     .depth = std::min(depth, gemm.depth - k),
                     .width = std::min(width, gemm.columns - column),
                     .adds = k != 0};
      if (b.columnStride != 1 || panel.width % lanes<T> != 0) {
        if (panel.width != width) std::fill_n(packed.begin(), panel.depth * width, T{0});
        for (std::int64_t j = 0; j < panel.width; ++j) {
          for (std::int64_t i = 0; i < panel.depth; ++i) packed[i * width + j] = b.at(k + i, column + j);
        }
        panel.b = packed.data();
        panel.bPitch = width;
      }
      multiplyPanel(StridedOperands<T>{a, k, static_cast<T*>(cData) + column, gemm.cPitch}, gemm.rows, panel);
    }
  }
}

}  // namespace

GemmFunction smallGemm(DataType type) {
  if (!types::floating.has(type)) return blasGemm(type);
  return dispatch<types::floating>(type, []<class T>() -> GemmFunction { return multiply<T>; });
}

}  // namespace dodiff::detail
