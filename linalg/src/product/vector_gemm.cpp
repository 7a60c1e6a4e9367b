#include <algorithm>
#include <array>
#include <utility>

#include "linalg/array/type_set.hpp"
#include "linalg/simd/simd.hpp"
#include "product/gemm.hpp"
#include "simd/lane_sums.hpp"

namespace dodiff::detail {
namespace {

/// A stored matrix and a contiguous vector, which give `count` contiguous results.
template <class T>
struct MatrixAndVector {
  const T* matrix;
  std::int64_t pitch;
  const T* vector;
  std::int64_t count, depth;
};

/// Each result is a row of the matrix times the vector.
template <class T>
void dotRows(const MatrixAndVector<T>& factors, T* out) {
  const auto [matrix, pitch, vector, count, depth] = factors;
  const std::int64_t whole = depth / lanes<T> * lanes<T>;
  const Batch<T> tail = loadPartial(vector + whole, depth - whole);
  for (std::int64_t first = 0; first < count; first += lanes<T>) {
    std::array<const T*, lanes<T>> rows;
    std::array<Batch<T>, lanes<T>> sums;
    for (std::int64_t i = 0; i < lanes<T>; ++i) {
      rows[i] = matrix + std::min(first + i, count - 1) * pitch;
      sums[i] = multiplyAdd(loadPartial(rows[i] + whole, depth - whole), tail, Batch<T>(T{0}));
    }
    for (std::int64_t k = 0; k < whole; k += lanes<T>) {
      const Batch<T> factor = load(vector + k);
      for (std::int64_t i = 0; i < lanes<T>; ++i) sums[i] = multiplyAdd(load(rows[i] + k), factor, sums[i]);
    }
    storeUpTo(sumEach<T>(sums), out + first, count - first);
  }
}

/// The results are the matrix's rows, weighted by the vector. They fill `Registers`, or all but the last.
template <class T, int Registers>
void weighColumns(const MatrixAndVector<T>& factors, T* out) {
  constexpr int ways = Registers <= 2   ? 4
                       : Registers <= 4 ? 2
                                        : 1;  // so that sums do not wait for each other
  const std::int64_t last = factors.count - (Registers - 1) * lanes<T>;
  std::array<std::array<Batch<T>, Registers>, ways> sums;
  for (auto& way : sums) way.fill(Batch<T>(T{0}));
  const auto add = [&](std::int64_t k, std::array<Batch<T>, Registers>& to) {
    const T* row = factors.matrix + k * factors.pitch;
    const Batch<T> weight(factors.vector[k]);
    for (int j = 0; j < Registers; ++j)
      to[j] = multiplyAdd(loadUpTo(row + j * lanes<T>, j + 1 < Registers ? lanes<T> : last), weight, to[j]);
  };
  std::int64_t k = 0;
  for (; k + ways <= factors.depth; k += ways) {
    for (int way = 0; way < ways; ++way) add(k + way, sums[way]);
  }
  for (; k < factors.depth; ++k) add(k, sums[0]);
#pragma GCC unroll 8
  for (int j = 0; j < Registers; ++j) {
    for (int way = 1; way < ways; ++way) sums[0][j] += sums[way][j];
    storeUpTo(sums[0][j], out + j * lanes<T>, j + 1 < Registers ? lanes<T> : last);
  }
}

template <class T>
void weighRows(MatrixAndVector<T> factors, T* out) {
  constexpr auto byRegisters = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{weighColumns<T, I + 1>...};
  }(std::make_integer_sequence<int, 8>());
  for (std::int64_t left = factors.count; left > 0; left -= factors.count) {
    factors.count = std::min(left, std::ssize(byRegisters) * lanes<T>);
    byRegisters[(factors.count - 1) / lanes<T>](factors, out);
    factors.matrix += factors.count;
    out += factors.count;
  }
}

template <class T, bool GivesColumn>
void multiply(const Gemm& gemm, const void* aData, const void* bData, void* c) {
  const auto* a = static_cast<const T*>(aData);
  const auto* b = static_cast<const T*>(bData);
  const MatrixAndVector<T> factors = GivesColumn
                                         ? MatrixAndVector<T>{a, gemm.aPitch, b, gemm.rows, gemm.depth}
                                         : MatrixAndVector<T>{b, gemm.bPitch, a, gemm.columns, gemm.depth};
  if (GivesColumn ? gemm.adjointA : !gemm.adjointB) return weighRows(factors, static_cast<T*>(c));
  dotRows(factors, static_cast<T*>(c));
}

}  // namespace

GemmFunction vectorGemm(DataType type, const Gemm& whole) {
  return dispatch<types::floating>(type, [&]<class T>() -> GemmFunction {
    return whole.columns == 1 ? multiply<T, true> : multiply<T, false>;
  });
}

}  // namespace dodiff::detail
