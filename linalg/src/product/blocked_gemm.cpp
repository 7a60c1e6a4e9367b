// A block of b is packed into panels, which stream from L2 past a few rows of a in L1. So a is read, and c
// written, in the order that they are stored.

#include <algorithm>
#include <array>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "product/gemm.hpp"
#include "product/panels.hpp"
#include "walk/matrix_copy.hpp"

namespace dodiff::detail {
namespace {

constexpr std::int64_t mostDepth = 256;

/// So many rows of a stay in L2 while the panels pass.
constexpr std::int64_t fewRows = 256;
constexpr std::int64_t packedBytes = kernelRegisters * (64 << 10);

/// An operand this small is in L1 however it is laid out.
constexpr std::int64_t smallBytes = 16 << 10;

/// The processor does not see a stream in short pieces of rows, so packing asks for them itself.
constexpr std::int64_t rowsAhead = 4;

/// A transposed a is packed so many rows at a time, which are a whole number of cache lines.
constexpr std::int64_t packedRows = 8 * kernelRows;

template <class T>
Matrix<T> matrixOf(const void* data, std::int64_t pitch, bool transposed) {
  return {static_cast<const T*>(data), transposed ? 1 : pitch, transposed ? pitch : 1};
}

/// Into panels of `width`, which is the widest unless one will do.
template <class T>
Panels<T> pack(const Matrix<T>& b, Panel<T> all, std::int64_t width, T* to) {
  const std::int64_t step = all.depth * width;
  const std::int64_t whole = all.width / Panel<T>::mostWidth;
  const std::int64_t rest = all.width % Panel<T>::mostWidth;
  if (b.columnStride == 1) {
    for (std::int64_t k = 0; k < all.depth; ++k) {
      const T* from = b.at(k, 0);
      T* row = to + k * width;
      for (std::int64_t panel = 0; panel < whole; ++panel, from += width, row += step) {
        for (std::int64_t j = 0; j < Panel<T>::mostWidth; j += lanes<T>) {
          if (j * sizeof(T) % bufferAlignment == 0) __builtin_prefetch(from + j + rowsAhead * b.rowStride);
          load(from + j).store_unaligned(row + j);
        }
      }
      for (std::int64_t j = 0; j < rest; j += lanes<T>) loadUpTo(from + j, rest - j).store_unaligned(row + j);
    }
  } else {
    if (rest % lanes<T> != 0) std::fill_n(to + whole * step, step, T{0});
    for (std::int64_t column = 0; column < all.width; column += width) {
      copyMatrix(sizeof(T), reinterpret_cast<const std::byte*>(b.at(0, column)),
                 {all.depth, {b.rowStride, width}},
                 {std::min(width, all.width - column), {b.columnStride, 1}},
                 reinterpret_cast<std::byte*>(to + column * all.depth));
    }
  }
  all.b = to;
  all.bPitch = width;
  return {all, step};
}

/// The rows of a transposed a lie across as many cache lines as the depth, so they are brought together
/// first.
template <class T>
void multiplyPackingRows(const StridedOperands<T>& operands, std::int64_t rows, const Panels<T>& panels) {
  constexpr std::int64_t group = 2 * kernelRows;
  T* packed = threadScratch().packedA<T, packedRows * mostDepth>();
  const std::int64_t depth = panels.all.depth;
  for (std::int64_t first = 0; first < rows; first += packedRows) {
    const std::int64_t count = std::min(packedRows, rows - first);
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t i = 0; i < count; i += bufferAlignment / sizeof(T))
        __builtin_prefetch(operands.a.at(first + i, k + rowsAhead));
      std::int64_t i = 0;
      for (; i + group <= count; i += group)
        std::memcpy(&packed[i * depth + k * group], operands.a.at(first + i, k), group * sizeof(T));
      copyFewerThan<16>(operands.a.at(first + i, k), count - i, packed + i * depth + k * group);
    }
    for (std::int64_t i = 0; i < count; i += group) {
      multiplyRows<T>({{&packed[i * depth], 1, group}, operands.result(first + i), operands.cPitch},
                      std::min(group, count - i), panels);
    }
  }
}

/// The least multiple of `unit` that cuts `size` into as few pieces as `most` would.
std::int64_t evenPiece(std::int64_t size, std::int64_t most, std::int64_t unit) {
  return size <= most ? size : ceilDivide(size, ceilDivide(size, most) * unit) * unit;
}

template <class T>
void multiply(const Gemm& gemm, const void* aData, const void* bData, void* cData) {
  constexpr std::int64_t width = Panel<T>::mostWidth;
  constexpr std::int64_t size = sizeof(T);
  const Matrix<T> a = matrixOf<T>(aData, gemm.aPitch, gemm.adjointA);
  const Matrix<T> b = matrixOf<T>(bData, gemm.bPitch, gemm.adjointB);
  // A transposed a is packed again for each block of b, so there the blocks are wide rather than deep.
  const bool isWide = gemm.adjointA && gemm.columns * mostDepth * size > packedBytes;
  const std::int64_t depth = evenPiece(gemm.depth, isWide ? mostDepth / 2 : mostDepth, 16);
  // A packed b that few rows use is read straight through, as memory best delivers it.
  const std::int64_t columns =
      gemm.packedB && gemm.rows <= fewRows ? width
      : (gemm.columns + width) * depth * size <= packedBytes
          ? gemm.columns
          : evenPiece(gemm.columns, packedBytes / (depth * size * width) * width, width);
  const bool packsA = gemm.adjointA && columns > 4 * lanes<T> && depth * gemm.aPitch * size > smallBytes;
  const bool packsB = gemm.adjointB || gemm.columns % lanes<T> != 0 ||
                      (gemm.rows > kernelRows && depth * gemm.bPitch * size > smallBytes);

  for (std::int64_t column = 0; column < gemm.columns; column += columns) {
    for (std::int64_t k = 0; k < gemm.depth; k += depth) {
      const Panel<T> all{b.at(k, column), b.rowStride, std::min(depth, gemm.depth - k),
                         std::min(columns, gemm.columns - column), k != 0};
      Panels<T> panels{all, width};
      if (gemm.packedB) {
        const std::int64_t next = k + depth < gemm.depth ? depth * width : columns * gemm.bPitch - k * width;
        panels = {{b.data + column * gemm.bPitch + k * width, width, all.depth, all.width, all.adds, next},
                  width * gemm.bPitch};
      } else if (packsB) {
        panels = pack(b.from(k, column), all, std::min(width, ceilDivide(all.width, lanes<T>) * lanes<T>),
                      threadScratch().packedB<T, packedBytes / size>());
      }
      const StridedOperands<T> operands{a.from(0, k), static_cast<T*>(cData) + column, gemm.cPitch};
      (packsA ? multiplyPackingRows<T> : multiplyRows<T>)(operands, gemm.rows, panels);
    }
  }
}

}  // namespace

bool productsFuse() {
  constexpr double tiny = std::numeric_limits<double>::epsilon();
  return xsimd::all(multiplyAdd(Batch<double>(1 + tiny), Batch<double>(1 - tiny), Batch<double>(-1)) <
                    Batch<double>(0));
}

std::int64_t panelWidth(DataType type) {
  return type == DataType::Float64 ? Panel<double>::mostWidth : Panel<float>::mostWidth;
}

void packPanels(DataType type, const Gemm& gemm, const void* b, void* packed) {
  dispatch<types::floating>(type, [&]<class T>() {
    pack<T>(matrixOf<T>(b, gemm.bPitch, gemm.adjointB), {nullptr, 0, gemm.depth, gemm.columns, false},
            Panel<T>::mostWidth, static_cast<T*>(packed));
  });
}

GemmFunction blockedGemm(DataType type) {
  return dispatch<types::floating>(type, []<class T>() -> GemmFunction { return multiply<T>; });
}

}  // namespace dodiff::detail
