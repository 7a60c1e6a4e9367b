// The sine and cosine on SIMD registers, within 4 ULP over the whole range.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "linalg/simd/coefficients.hpp"
#include "linalg/simd/float.hpp"

namespace dodiff::detail::simd {

/// Up to this, the parts of pi / 2 reduce an argument accurately. Larger ones go to libm.
template <class T>
inline constexpr T trigLimit = T{1.5} * Coefficients<T>::mostQuadrants;

/// sin(a + Quadrants pi / 2), for 0 <= a <= trigLimit or NaN.
template <int Quadrants, class T>
[[gnu::always_inline]] inline Batch<T> shiftedSine(const Batch<T>& a) {
  using Layout = FloatLayout<T>;
  const Batch<T> rounder(Layout::rounder + Quadrants);
  const Batch<T> rounded = multiplyAdd(a, Batch<T>(2 * std::numbers::inv_pi_v<T>), rounder);
  const Batch<T> k = rounded - rounder;
  Batch<T> r = a;
  for (const T part : Coefficients<T>::halfPi) r = multiplyAdd(k, Batch<T>(-part), r);

  const Batch<T> square = r * r;
  const Batch<T> sine = multiplyAdd(polynomial(square, Coefficients<T>::sin), r * square, r);
  const Batch<T> cosine = multiplyAdd(polynomial(square, Coefficients<T>::cos), square, Batch<T>(T{1}));
  // The quadrant's lowest bit chooses between the two, and the next is the sign.
  const BatchBits<T> quadrant = bitsOf(rounded);
  const auto even = fromExponent<T>(quadrant & 1) == Batch<T>(T{0});
  return xsimd::select(even, sine, cosine) ^ signOf(fromBits<T>(quadrant << (Layout::signBit - 1)));
}

/// `ordinary`, but `function` of x in the lanes that are beyond trigLimit.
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

template <class T>
[[gnu::always_inline]] inline bool hasHugeLane(const Batch<T>& x) {
  return xsimd::any(xsimd::abs(x) > Batch<T>(trigLimit<T>));
}

template <class T>
[[gnu::always_inline]] inline Batch<T> sin(const Batch<T>& x) {
  const Batch<T> result = shiftedSine<0>(xsimd::abs(x)) ^ signOf(x);
  if (hasHugeLane(x)) [[unlikely]]
    return replaceHugeLanes(x, result, [](T huge) { return std::sin(huge); });
  return result;
}

template <class T>
[[gnu::always_inline]] inline Batch<T> cos(const Batch<T>& x) {
  const Batch<T> result = shiftedSine<1>(xsimd::abs(x));
  if (hasHugeLane(x)) [[unlikely]]
    return replaceHugeLanes(x, result, [](T huge) { return std::cos(huge); });
  return result;
}

}  // namespace dodiff::detail::simd
