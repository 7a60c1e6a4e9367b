// The exponential, the logarithm and the activations that are made of them, on SIMD registers. All are within
// 4 ULP over the whole range, with or without fused multiply-add, and no lane's result depends on another
// lane.
#pragma once

#include "linalg/simd/exp.hpp"
#include "linalg/simd/log.hpp"

namespace dodiff::detail::simd {

template <class T>
[[gnu::always_inline]] inline Batch<T> tanh(const Batch<T>& x) {
  const ExpParts<T> parts(atMost(xsimd::abs(x + x), expm1Limit<T>));
  const Batch<T> grown = multiplyAdd(parts.scale(), parts.excess, parts.scale() - T{1});
  return (grown / (grown + T{2})) | signOf(x);
}

template <class T>
[[gnu::always_inline]] inline Batch<T> sigmoid(const Batch<T>& x) {
  const Batch<T> small = liftedExp(minusAbs(x));
  const Batch<T> one(liftedOne<T>);
  return xsimd::select(x < Batch<T>(T{0}), small, one) / (small + one);
}

/// sigmoid(x) sigmoid(-x).
template <class T>
[[gnu::always_inline]] inline Batch<T> sigmoidSlope(const Batch<T>& x) {
  const Batch<T> small = expOfNonPositive(minusAbs(x));
  // Squaring 1 + small would double its rounding error.
  return small / multiplyAdd(small, small + T{2}, Batch<T>(T{1}));
}

template <class T>
[[gnu::always_inline]] inline Batch<T> softplus(const Batch<T>& x) {
  // e^-|x| is at most 1, so its log1p needs no reduction.
  const Batch<T> small = liftedExp(minusAbs(x));
  const Batch<T> s = small / (small + 2 * liftedOne<T>);
  return atLeast(x, 0) + log1pByAtanh(small * (1 / liftedOne<T>), s, Coefficients<T>::wideAtanh);
}

}  // namespace dodiff::detail::simd
