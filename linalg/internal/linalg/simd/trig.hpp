// The sine and cosine on SIMD registers, within 4 ULP over the whole range.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "linalg/formulas/libm.hpp"
#include "linalg/simd/coefficients.hpp"
#include "linalg/simd/float.hpp"

namespace dodiff::detail::simd {

/// Up to this, the parts of pi / 2 reduce an argument accurately. Larger ones go to libm.
template <class T>
inline constexpr T trigLimit = T{1.5} * Coefficients<T>::mostQuadrants;

/// sin(a + Quadrants pi / 2), for 0 <= a <= trigLimit or NaN.
template <int Quadrants, class V, class T = Plain<V>>
[[gnu::always_inline]] inline V shiftedSine(const V& a) {
  using Layout = FloatLayout<T>;
  const V rounder(Layout::rounder + Quadrants);
  const V rounded = multiplyAdd(a, V(2 * std::numbers::inv_pi_v<T>), rounder);
  const V k = rounded - rounder;
  V r = a;
  for (const T part : Coefficients<T>::halfPi) r = multiplyAdd(k, V(-part), r);

  const V square = r * r;
  const V sine = multiplyAdd(polynomial(square, Coefficients<T>::sin), r * square, r);
  const V cosine = multiplyAdd(polynomial(square, Coefficients<T>::cos), square, V(T{1}));
  // The quadrant's lowest bit chooses between the two, and the next is the sign.
  const BitsOf<V> quadrant = bitsOf(rounded);
  const auto even = fromExponent<V>(quadrant & 1) == V(T{0});
  return select(even, sine, cosine) ^ signOf(fromBits<V>(quadrant << (Layout::signBit - 1)));
}

template <class T, class Function>
[[gnu::noinline]] Batch<T> replaceHugeLanes(Batch<T> x, Batch<T> ordinary, Function function) {
  std::array<T, lanes<T>> arguments;
  std::array<T, lanes<T>> results;
  x.store_unaligned(arguments.data());
  ordinary.store_unaligned(results.data());
  for (std::int64_t i = 0; i < lanes<T>; ++i) {
    if (std::abs(arguments[i]) > trigLimit<T>) results[i] = function(arguments[i]);
  }
  return load(results.data());
}

/// `ordinary`, but `function` of x in the lanes that are beyond trigLimit.
template <class V, class Function>
[[gnu::always_inline]] inline V unlessHuge(const V& x, const V& ordinary, const Function& function) {
  const auto isHuge = magnitude(x) > V(trigLimit<Plain<V>>);
  if constexpr (RecordedNumber<V>) {
    return select(isHuge, function(x), ordinary);
  } else {
    if (xsimd::any(isHuge)) [[unlikely]]
      return replaceHugeLanes(x, ordinary, function);
    return ordinary;
  }
}

template <class V>
[[gnu::always_inline]] inline V sin(const V& x) {
  return unlessHuge(x, shiftedSine<0>(magnitude(x)) ^ signOf(x), libm::sin);
}

template <class V>
[[gnu::always_inline]] inline V cos(const V& x) {
  return unlessHuge(x, shiftedSine<1>(magnitude(x)), libm::cos);
}

}  // namespace dodiff::detail::simd
