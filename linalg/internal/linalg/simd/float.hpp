// What the approximated functions are made of: bits, rounding, bounds and polynomials. Their type V is a SIMD
// register, or a Recorded number, which stands for any one lane.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "linalg/formulas/number.hpp"
#include "linalg/simd/simd.hpp"

namespace dodiff::detail {

template <class T, class Architecture>
struct PlainType<xsimd::batch<T, Architecture>> {
  using Type = T;
};

/// The type of a kernel that takes real numbers a register at a time, and complex ones singly.
template <class V>
concept Lanes = !std::is_arithmetic_v<V>;

/// One instruction where the registers' own multiplyAdd rounds once, and else two.
template <class T>
Recorded<T> multiplyAdd(Recorded<T> a, Recorded<T> b, Recorded<T> c) {
  constexpr T tiny = std::numeric_limits<T>::epsilon();
  const bool fuses =
      xsimd::all(multiplyAdd(Batch<T>(1 + tiny), Batch<T>(1 - tiny), Batch<T>(-1)) < Batch<T>(0));
  return fuses ? Recorded<T>::of(Formula::Operation::MultiplyAdd, a, b, c) : a * b + c;
}

namespace simd {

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

template <class V>
using BitsOf = std::conditional_t<RecordedNumber<V>, Recorded<typename FloatLayout<Plain<V>>::Bits>,
                                  typename FloatLayout<Plain<V>>::BatchBits>;

template <class To, class From>
[[gnu::always_inline]] inline To reinterpreted(const From& from) {
  if constexpr (RecordedNumber<To>) {
    return To::of(Formula::Operation::Reinterpret, from);
  } else {
    return std::bit_cast<To>(from);
  }
}

template <class V>
[[gnu::always_inline]] inline BitsOf<V> bitsOf(const V& x) {
  return reinterpreted<BitsOf<V>>(x);
}

template <class V>
[[gnu::always_inline]] inline V fromBits(const BitsOf<V>& bits) {
  return reinterpreted<V>(bits);
}

/// The power of two whose biased exponent is in the lowest bits. The higher bits are shifted out.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V fromExponent(const BitsOf<V>& biased) {
  return fromBits<V>(biased << FloatLayout<T>::fractionBits);
}

/// A zero with the sign of x.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V signOf(const V& x) {
  return x & V(-T{0});
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V minusAbs(const V& x) {
  return x | V(-T{0});
}

template <class V>
[[gnu::always_inline]] inline V magnitude(const V& x) {
  if constexpr (RecordedNumber<V>) {
    return number::abs(x);
  } else {
    return xsimd::abs(x);
  }
}

/// Whether a condition is known to hold in every lane, so that a shortcut may be taken. A formula takes none.
template <class Mask>
[[gnu::always_inline]] inline bool isSureOfAll(const Mask& condition) {
  if constexpr (RecordedNumber<Mask>) {
    return false;
  } else {
    return xsimd::all(condition);
  }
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

template <class T>
Recorded<T> atMost(Recorded<T> x, std::type_identity_t<T> limit) {
  return select(limit < x, limit, x);
}

template <class T>
Recorded<T> atLeast(Recorded<T> x, std::type_identity_t<T> limit) {
  return select(limit > x, limit, x);
}

/// Estrin's scheme, whose chain of dependent steps grows with the logarithm of the degree.
template <class V, class Coefficient, std::size_t Count>
[[gnu::always_inline]] inline V polynomial(const V& x, const std::array<Coefficient, Count>& coefficients) {
  if constexpr (Count == 1) {
    return coefficients[0];
  } else {
    std::array<V, (Count + 1) / 2> pairs;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Count / 2; ++i) {
      pairs[i] = multiplyAdd(V(coefficients[2 * i + 1]), x, V(coefficients[2 * i]));
    }
    if constexpr (Count % 2 == 1) pairs.back() = V(coefficients.back());
    return polynomial(x * x, pairs);
  }
}

}  // namespace simd
}  // namespace dodiff::detail
