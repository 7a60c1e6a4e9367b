// The exponential and its relatives on SIMD registers, within 4 ULP over the whole range. xsimd's own
// exp overflows early and flushes subnormal results, and its tanh is three times as slow as this one.
#pragma once

#include <bit>
#include <limits>
#include <numbers>

#include "linalg/simd.hpp"

namespace dodiff::detail::simd {

template <class T>
struct FloatLayout {
  static constexpr bool single = sizeof(T) == 4;
  using Bits = std::conditional_t<single, std::int32_t, std::int64_t>;

  static constexpr int fractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr T exponentBias = std::numeric_limits<T>::max_exponent - 1;

  /// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
  static constexpr T rounder = static_cast<T>(Bits{3} << (fractionBits - 1));

  /// ln 2 in two parts, of which the first has so few bits that its whole multiples are exact.
  static constexpr T ln2High = 45426.0 / 65536;
  static constexpr T ln2Low = static_cast<T>(1.42860682030941723212e-6L);

  /// Where the Taylor series of exp can stop, for |r| <= ln 2 / 2.
  static constexpr int seriesDegree = single ? 7 : 13;

  /// Beyond plus or minus this, exp is infinite or 0.
  static constexpr T expLimit = single ? 110 : 750;

  /// Beyond this, tanh rounds to 1.
  static constexpr T tanhLimit = single ? 10 : 20;
};

template <class T>
[[gnu::always_inline]] inline Batch<T> roundToWhole(const Batch<T>& x) {
  return (x + FloatLayout<T>::rounder) - FloatLayout<T>::rounder;
}

/// 2^k for a whole k in the range of normal exponents.
template <class T>
[[gnu::always_inline]] inline Batch<T> powerOfTwo(const Batch<T>& k) {
  using Layout = FloatLayout<T>;
  const auto biased =
      std::bit_cast<Batch<typename Layout::Bits>>(k + (Layout::rounder + Layout::exponentBias));
  return std::bit_cast<Batch<T>>(biased << Layout::fractionBits);
}

/// e^x as 2^k (1 + excess).
template <class T>
struct ExpParts {
  [[gnu::always_inline]] explicit ExpParts(const Batch<T>& x)
      : k(roundToWhole(x * std::numbers::log2e_v<T>)) {
    using Layout = FloatLayout<T>;
    constexpr auto inverseFactorials = [] {
      std::array<T, Layout::seriesDegree + 1> values{1};
      long double value = 1;
      for (int n = 1; n <= Layout::seriesDegree; ++n) values[n] = static_cast<T>(value /= n);
      return values;
    }();
    const Batch<T> r = xsimd::fnma(k, Batch<T>(Layout::ln2Low), xsimd::fnma(k, Batch<T>(Layout::ln2High), x));
    Batch<T> series(inverseFactorials.back());
    for (int n = Layout::seriesDegree - 1; n >= 2; --n) {
      series = xsimd::fma(series, r, Batch<T>(inverseFactorials[n]));
    }
    excess = xsimd::fma(series, r * r, r);
  }

  Batch<T> k;
  Batch<T> excess;
};

/// Clamps to [-limit, limit], and lets NaN through.
template <class T>
[[gnu::always_inline]] inline Batch<T> clamp(const Batch<T>& x, T limit) {
  return xsimd::select(xsimd::abs(x) > Batch<T>(limit), xsimd::copysign(Batch<T>(limit), x), x);
}

template <class T>
[[gnu::always_inline]] inline Batch<T> exp(const Batch<T>& x) {
  const ExpParts<T> parts(clamp(x, FloatLayout<T>::expLimit));
  // 2^k in two factors, since it may itself overflow or be subnormal.
  const Batch<T> half = roundToWhole(parts.k * T{0.5});
  return (parts.excess + T{1}) * powerOfTwo(half) * powerOfTwo(parts.k - half);
}

/// e^x - 1, but only up to where tanh saturates: x is clamped at twice that limit.
template <class T>
[[gnu::always_inline]] inline Batch<T> boundedExpm1(const Batch<T>& x) {
  const ExpParts<T> parts(clamp(x, 2 * FloatLayout<T>::tanhLimit));
  const Batch<T> scale = powerOfTwo(parts.k);
  return xsimd::fma(scale, parts.excess, scale - T{1});
}

template <class T>
[[gnu::always_inline]] inline Batch<T> expm1(const Batch<T>& x) {
  const Batch<T> result =
      xsimd::select(x > Batch<T>(2 * FloatLayout<T>::tanhLimit), simd::exp(x), boundedExpm1(x));
  return xsimd::copysign(result, x);  // for -0
}

/// xsimd 8 is wrong on subnormal doubles, so those are first scaled into the normal range.
template <class T>
[[gnu::always_inline]] inline Batch<T> log(const Batch<T>& x) {
  const auto subnormal = x < Batch<T>(std::numeric_limits<T>::min());
  const Batch<T> scaled = xsimd::log(xsimd::select(subnormal, x * T{0x1p64}, x));
  return xsimd::select(subnormal, scaled - 64 * std::numbers::ln2_v<T>, scaled);
}

template <class T>
[[gnu::always_inline]] inline Batch<T> tanh(const Batch<T>& x) {
  const Batch<T> grown = boundedExpm1(xsimd::abs(x + x));
  return xsimd::copysign(grown / (grown + T{2}), x);
}

template <class T>
[[gnu::always_inline]] inline Batch<T> sigmoid(const Batch<T>& x) {
  const Batch<T> small = simd::exp(-xsimd::abs(x));
  return xsimd::select(x < Batch<T>(T{0}), small, Batch<T>(T{1})) / (small + T{1});
}

template <class T>
[[gnu::always_inline]] inline Batch<T> softplus(const Batch<T>& x) {
  const Batch<T> zero(T{0});
  return xsimd::select(x < zero, zero, x) + xsimd::log1p(simd::exp(-xsimd::abs(x)));
}

}  // namespace dodiff::detail::simd
