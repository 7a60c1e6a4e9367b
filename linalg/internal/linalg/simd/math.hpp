// The exponential, the logarithm and the activations that are made of them, on SIMD registers. All are within
// 4 ULP over the whole range, with or without fused multiply-add, and no lane's result depends on another
// lane.
#pragma once

#include "linalg/simd/exp.hpp"
#include "linalg/simd/log.hpp"

namespace dodiff::detail::simd {

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V tanh(const V& x) {
  const ExpParts<V> parts(atMost(magnitude(x + x), expm1Limit<T>));
  const V grown = multiplyAdd(parts.scale(), parts.excess, parts.scale() - T{1});
  return (grown / (grown + T{2})) | signOf(x);
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V sigmoid(const V& x) {
  const V small = liftedExp(minusAbs(x));
  const V one(liftedOne<T>);
  return select(x < V(T{0}), small, one) / (small + one);
}

/// sigmoid(x) sigmoid(-x).
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V sigmoidSlope(const V& x) {
  const V small = expOfNonPositive(minusAbs(x));
  // Squaring 1 + small would double its rounding error.
  return small / multiplyAdd(small, small + T{2}, V(T{1}));
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V softplus(const V& x) {
  // e^-|x| is at most 1, so its log1p needs no reduction.
  const V small = liftedExp(minusAbs(x));
  const V s = small / (small + 2 * liftedOne<T>);
  return atLeast(x, 0) + log1pByAtanh(small * (1 / liftedOne<T>), s, Coefficients<T>::wideAtanh);
}

}  // namespace dodiff::detail::simd
