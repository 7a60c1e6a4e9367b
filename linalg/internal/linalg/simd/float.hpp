// What the approximated functions on SIMD registers are made of: bits, rounding, bounds and polynomials.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "linalg/simd/simd.hpp"

namespace dodiff::detail::simd {

template <class T>
struct FloatLayout {
  static constexpr bool single = sizeof(T) == 4;
  using Bits = std::conditional_t<single, std::uint32_t, std::uint64_t>;

  /// The compiler's own vector, since GCC 12 warns falsely about the AVX-512 shifts that xsimd calls.
  using BatchBits [[gnu::vector_size(sizeof(Batch<T>))]] = Bits;

  static constexpr int signBit = 8 * sizeof(T) - 1;
  static constexpr int fractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int exponentBias = std::numeric_limits<T>::max_exponent - 1;

  /// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
  static constexpr T rounder = static_cast<T>(Bits{3} << (fractionBits - 1));

  /// ln 2 in two parts, of which the first has so few bits that its whole multiples are exact.
  static constexpr T ln2High = 45426.0 / 65536;
  static constexpr T ln2Low = static_cast<T>(1.42860682030941723212e-6L);
};

template <class T>
using BatchBits = typename FloatLayout<T>::BatchBits;

template <class T>
[[gnu::always_inline]] inline BatchBits<T> bitsOf(const Batch<T>& x) {
  return std::bit_cast<BatchBits<T>>(x);
}

template <class T>
[[gnu::always_inline]] inline Batch<T> fromBits(const BatchBits<T>& bits) {
  return std::bit_cast<Batch<T>>(bits);
}

/// The power of two whose biased exponent is in the lowest bits. The higher bits are shifted out.
template <class T>
[[gnu::always_inline]] inline Batch<T> fromExponent(const BatchBits<T>& biased) {
  return fromBits<T>(biased << FloatLayout<T>::fractionBits);
}

/// A zero with the sign of x.
template <class T>
[[gnu::always_inline]] inline Batch<T> signOf(const Batch<T>& x) {
  return x & Batch<T>(-T{0});
}

template <class T>
[[gnu::always_inline]] inline Batch<T> minusAbs(const Batch<T>& x) {
  return x | Batch<T>(-T{0});
}

/// A value that the optimiser cannot see. Against a known one, GCC compares and blends where one min or max
/// instruction would do.
template <class T>
[[gnu::always_inline]] inline Batch<T> opaque(T value) {
  Batch<T> batch(value);
#ifdef __SSE2__
  asm("" : "+v"(batch.data));
#endif
  return batch;
}

// These two let NaN through. What xsimd's min and max do with it depends on the version.

template <class T>
[[gnu::always_inline]] inline Batch<T> atMost(const Batch<T>& x, std::type_identity_t<T> limit) {
  const Batch<T> bound = opaque(limit);
  return bound.data < x.data ? bound.data : x.data;
}

template <class T>
[[gnu::always_inline]] inline Batch<T> atLeast(const Batch<T>& x, std::type_identity_t<T> limit) {
  const Batch<T> bound = opaque(limit);
  return bound.data > x.data ? bound.data : x.data;
}

/// Estrin's scheme, whose chain of dependent steps grows with the logarithm of the degree.
template <class T, class Coefficient, std::size_t Count>
[[gnu::always_inline]] inline Batch<T> polynomial(const Batch<T>& x,
                                                  const std::array<Coefficient, Count>& coefficients) {
  if constexpr (Count == 1) {
    return coefficients[0];
  } else {
    std::array<Batch<T>, (Count + 1) / 2> pairs;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Count / 2; ++i) {
      pairs[i] = multiplyAdd(Batch<T>(coefficients[2 * i + 1]), x, Batch<T>(coefficients[2 * i]));
    }
    if constexpr (Count % 2 == 1) pairs.back() = Batch<T>(coefficients.back());
    return polynomial(x * x, pairs);
  }
}

}  // namespace dodiff::detail::simd
