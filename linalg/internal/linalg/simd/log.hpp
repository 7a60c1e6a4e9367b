// Logarithms on SIMD registers. xsimd 8's are slower, and wrong on subnormal doubles.
#pragma once

#include <bit>
#include <limits>
#include <numbers>

#include "linalg/simd/coefficients.hpp"
#include "linalg/simd/float.hpp"

namespace dodiff::detail::simd {

/// log(1 + f) as 2 atanh s, with s = f / (2 + f). As 2 s = f - s f, rounding s touches only the lesser term.
template <class V, class T, std::size_t Count>
[[gnu::always_inline]] inline V log1pByAtanh(const V& f, const V& s, const std::array<T, Count>& atanh) {
  const V square = s * s;
  return multiplyAdd(s, multiplyAdd(square, polynomial(square, atanh), -f), f);
}

/// A positive normal number as 2^k mantissa, with the mantissa between the roots of 1/2 and 2.
template <class V, class T = Plain<V>>
struct LogParts {
  [[gnu::always_inline]] explicit LogParts(const V& x) {
    using Layout = FloatLayout<T>;
    using Bits = typename Layout::Bits;
    constexpr auto least = std::bit_cast<Bits>(std::numbers::sqrt2_v<T> / 2);
    const BitsOf<V> carried = bitsOf(x) + (std::bit_cast<Bits>(T{1}) - least);
    exponent = carried >> Layout::fractionBits;
    k = (fromBits<V>(exponent) | V(Layout::rounder)) - (Layout::rounder + Layout::exponentBias);
    mantissa = fromBits<V>((carried & ((Bits{1} << Layout::fractionBits) - 1)) + least);
  }

  BitsOf<V> exponent;  // k with the type's bias
  V k;
  V mantissa;
};

/// log(2^k (1 + f)), where 1 + f is in the range of such a mantissa.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V logOfParts(const V& k, const V& f) {
  const V rest = log1pByAtanh(f, f / (f + T{2}), Coefficients<T>::atanh);
  return multiplyAdd(k, V(FloatLayout<T>::ln2High), multiplyAdd(k, V(FloatLayout<T>::ln2Low), rest));
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline auto isPositiveNormal(const V& x) {
  return (x >= V(std::numeric_limits<T>::min())) & (x <= V(std::numeric_limits<T>::max()));
}

/// `ordinary` where x is positive and finite, and log x elsewhere.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V withEdgesOfLog(const V& x, const V& ordinary) {
  const V zero(T{0});
  const V infinity(std::numeric_limits<T>::infinity());
  const V notPositive = select(x == zero, -infinity, V(std::numeric_limits<T>::quiet_NaN()));
  return select(x > zero, select(x < infinity, ordinary, x), notPositive);
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V log(const V& x) {
  // A normal number gets the same result on either path.
  if (isSureOfAll(isPositiveNormal(x))) [[likely]] {
    const LogParts<V> parts(x);
    return logOfParts(parts.k, parts.mantissa - T{1});
  }
  const auto subnormal = x < V(std::numeric_limits<T>::min());
  const LogParts<V> parts(select(subnormal, x * T{0x1p64}, x));
  return withEdgesOfLog(x, logOfParts(select(subnormal, parts.k - T{64}, parts.k), parts.mantissa - T{1}));
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V log1p(const V& x) {
  const V sum = x + T{1};
  const LogParts<V> parts(sum);
  // f = 2^-k x + (2^-k - 1) keeps the bits of x that the sum lost. 2^-k may be subnormal, but 2^(2 - k) is
  // not.
  const V scale = fromExponent<V>(2 * FloatLayout<T>::exponentBias + 2 - parts.exponent);
  const V quarter(T{0.25});
  const V f = multiplyAdd(x * scale, quarter, multiplyAdd(scale, quarter, V(T{-1})));
  const V result = logOfParts(parts.k, f) | signOf(x);  // for -0
  if (isSureOfAll(isPositiveNormal(sum))) [[likely]]
    return result;
  return withEdgesOfLog(sum, result);
}

}  // namespace dodiff::detail::simd
