// The error function and the normal distribution function on SIMD registers, within 4 ULP over the whole
// range.
#pragma once

#include "linalg/simd/exp.hpp"

namespace dodiff::detail::simd {

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V erf(const V& x) {
  constexpr T limit = FloatLayout<T>::single ? 4 : 6;  // from here on, erf rounds to 1
  const V a = atMost(magnitude(x), limit);
  const V inner = multiplyAdd(a, polynomial(a * a, Coefficients<T>::erf), a);
  const V outer = T{1} - ExpParts<V>(polynomial(a - T{1}, Coefficients<T>::logErfc)).value();
  return select(a < V(T{1}), inner, outer) | signOf(x);
}

/// Phi(-a) for a >= 0, as exp(correction - a^2 / 2) / (2 (1 + a)). The correction is below 1/4, so that its
/// own rounding hardly shows.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V normalTail(const V& distance) {
  using Layout = FloatLayout<T>;
  constexpr T limit = Layout::single ? 14.5 : 38.7;  // from here on, the result is 0
  const V a = atMost(distance, limit);
  const V correction =
      a * polynomial(a, Coefficients<T>::normalTail) / polynomial(a, Coefficients<T>::normalTailDenominator);

  // exp would magnify the rounding of a^2, so that is split into an exact square and a small rest.
  constexpr auto upperHalf = ~typename Layout::Bits{0} << (Layout::fractionBits / 2 + 1);
  const V head = fromBits<V>(bitsOf(a) & upperHalf);
  const V restOfSquare = (a - head) * (a + head);

  // The rounding of 1 + a is taken back in the exponent too.
  const V sum = a + T{1};
  const V inverse = T{1} / sum;
  const V lost = multiplyAdd(sum - T{1} - a, inverse, restOfSquare * T{-0.5});

  const ExpParts<V, lift> parts(head * head * T{-0.5}, correction + lost);
  return multiplyAdd(inverse, parts.excess, inverse) * parts.scale() * (T{0.5} / liftedOne<T>);
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V normalCdf(const V& x) {
  const V tail = normalTail(magnitude(x));
  return select(x < V(T{0}), tail, T{1} - tail);
}

}  // namespace dodiff::detail::simd
