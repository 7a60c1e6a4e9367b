// Logarithms on SIMD registers. xsimd 8's are slower, and wrong on subnormal doubles.
#pragma once

#include <bit>
#include <limits>
#include <numbers>

#include "linalg/simd/coefficients.hpp"
#include "linalg/simd/float.hpp"

namespace dodiff::detail::simd {

/// log(1 + f) as 2 atanh s, with s = f / (2 + f). As 2 s = f - s f, rounding s touches only the lesser term.
template <class T, std::size_t Count>
[[gnu::always_inline]] inline Batch<T> log1pByAtanh(const Batch<T>& f, const Batch<T>& s,
                                                    const std::array<T, Count>& atanh) {
  const Batch<T> square = s * s;
  return multiplyAdd(s, multiplyAdd(square, polynomial(square, atanh), -f), f);
}

/// A positive normal number as 2^k mantissa, with the mantissa between the roots of 1/2 and 2.
template <class T>
struct LogParts {
  [[gnu::always_inline]] explicit LogParts(const Batch<T>& x) {
    using Layout = FloatLayout<T>;
    using Bits = typename Layout::Bits;
    constexpr auto least = std::bit_cast<Bits>(std::numbers::sqrt2_v<T> / 2);
    const BatchBits<T> carried = bitsOf(x) + (std::bit_cast<Bits>(T{1}) - least);
    exponent = carried >> Layout::fractionBits;
    k = (fromBits<T>(exponent) | Batch<T>(Layout::rounder)) - (Layout::rounder + Layout::exponentBias);
    mantissa = fromBits<T>((carried & ((Bits{1} << Layout::fractionBits) - 1)) + least);
  }

  BatchBits<T> exponent;  // k with the type's bias
  Batch<T> k;
  Batch<T> mantissa;
};

/// log(2^k (1 + f)), where 1 + f is in the range of such a mantissa.
template <class T>
[[gnu::always_inline]] inline Batch<T> logOfParts(const Batch<T>& k, const Batch<T>& f) {
  const Batch<T> rest = log1pByAtanh(f, f / (f + T{2}), Coefficients<T>::atanh);
  return multiplyAdd(k, Batch<T>(FloatLayout<T>::ln2High),
                     multiplyAdd(k, Batch<T>(FloatLayout<T>::ln2Low), rest));
}

template <class T>
[[gnu::always_inline]] inline auto isPositiveNormal(const Batch<T>& x) {
  return (x >= Batch<T>(std::numeric_limits<T>::min())) & (x <= Batch<T>(std::numeric_limits<T>::max()));
}

/// `ordinary` where x is positive and finite, and log x elsewhere.
template <class T>
[[gnu::always_inline]] inline Batch<T> withEdgesOfLog(const Batch<T>& x, const Batch<T>& ordinary) {
  const Batch<T> zero(T{0});
  const Batch<T> infinity(std::numeric_limits<T>::infinity());
  const Batch<T> notPositive =
      xsimd::select(x == zero, -infinity, Batch<T>(std::numeric_limits<T>::quiet_NaN()));
  return xsimd::select(x > zero, xsimd::select(x < infinity, ordinary, x), notPositive);
}

template <class T>
[[gnu::always_inline]] inline Batch<T> log(const Batch<T>& x) {
  // A normal number gets the same result on either path.
  if (xsimd::all(isPositiveNormal(x))) [[likely]] {
    const LogParts<T> parts(x);
    return logOfParts(parts.k, parts.mantissa - T{1});
  }
  const auto subnormal = x < Batch<T>(std::numeric_limits<T>::min());
  const LogParts<T> parts(xsimd::select(subnormal, x * T{0x1p64}, x));
  return withEdgesOfLog(
      x, logOfParts(xsimd::select(subnormal, parts.k - T{64}, parts.k), parts.mantissa - T{1}));
}

template <class T>
[[gnu::always_inline]] inline Batch<T> log1p(const Batch<T>& x) {
  const Batch<T> sum = x + T{1};
  const LogParts<T> parts(sum);
  // f = 2^-k x + (2^-k - 1) keeps the bits of x that the sum lost. 2^-k may be subnormal, but 2^(2 - k) is
  // not.
  const Batch<T> scale = fromExponent<T>(2 * FloatLayout<T>::exponentBias + 2 - parts.exponent);
  const Batch<T> quarter(T{0.25});
  const Batch<T> f = multiplyAdd(x * scale, quarter, multiplyAdd(scale, quarter, Batch<T>(T{-1})));
  const Batch<T> result = logOfParts(parts.k, f) | signOf(x);  // for -0
  if (xsimd::all(isPositiveNormal(sum))) [[likely]]
    return result;
  return withEdgesOfLog(sum, result);
}

}  // namespace dodiff::detail::simd
