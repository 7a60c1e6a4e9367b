#include <algorithm>
#include <concepts>
#include <limits>

#include <xtensor-blas/xblas.hpp>

#include "linalg/array/type_set.hpp"
#include "linalg/formulas/number.hpp"
#include "linalg/lapack/open_blas.hpp"
#include "product/gemm.hpp"

namespace dodiff::detail {
namespace {

template <class T>
void multiplyByLoops(const Gemm& gemm, const T* a, const T* b, T* c) {
  for (std::int64_t row = 0; row < gemm.rows; ++row, c += gemm.cPitch) {
    std::fill_n(c, gemm.columns, T{});
    for (std::int64_t k = 0; k < gemm.depth; ++k) {
      const T factor = gemm.adjointA ? number::conjugate(a[k * gemm.aPitch + row]) : a[row * gemm.aPitch + k];
      for (std::int64_t j = 0; j < gemm.columns; ++j) {
        c[j] += factor * (gemm.adjointB ? number::conjugate(b[j * gemm.bPitch + k]) : b[k * gemm.bPitch + j]);
      }
    }
  }
}

/// BLAS takes 32-bit sizes, and refuses a pitch of 0.
bool suitsBlas(const Gemm& gemm) {
  const auto [least, most] =
      std::minmax({gemm.rows, gemm.columns, gemm.depth, gemm.aPitch, gemm.bPitch, gemm.cPitch});
  return least > 0 && most <= std::numeric_limits<xt::blas_index_t>::max();
}

template <class T>
void multiply(const Gemm& gemm, const void* aData, const void* bData, void* cData) {
  const auto* a = static_cast<const T*>(aData);
  const auto* b = static_cast<const T*>(bData);
  auto* c = static_cast<T*>(cData);
  if constexpr (!std::integral<T>) {
    if (suitsBlas(gemm)) {
      // xt::blas::gemm's own back end, which also takes pitches and the conjugate transpose.
      using Index = xt::blas_index_t;
      const auto op = [](bool adjoint) { return adjoint ? cxxblas::ConjTrans : cxxblas::NoTrans; };
      const BlasTurn turn;
      return cxxblas::gemm<Index>(cxxblas::RowMajor, op(gemm.adjointA), op(gemm.adjointB), Index(gemm.rows),
                                  Index(gemm.columns), Index(gemm.depth), T{1}, a, Index(gemm.aPitch), b,
                                  Index(gemm.bPitch), T{0}, c, Index(gemm.cPitch));
    }
  }
  multiplyByLoops(gemm, a, b, c);
}

}  // namespace

GemmFunction blasGemm(DataType type) {
  if (types::differentiable.has(type)) prepareBlas();
  return dispatch<types::numeric>(type, []<class T>() -> GemmFunction { return multiply<T>; });
}

}  // namespace dodiff::detail
