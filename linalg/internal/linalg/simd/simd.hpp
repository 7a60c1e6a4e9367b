// SIMD registers of the build's instruction set. No load or store needs alignment.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <cstring>

#include <xsimd/xsimd.hpp>

namespace dodiff::detail {

template <class T>
using Batch = xsimd::batch<T>;

template <class T>
inline constexpr std::int64_t lanes = Batch<T>::size;

template <class T>
Batch<T> load(const T* from) {
  return Batch<T>::load_unaligned(from);
}

/// a * b + c, rounded once wherever the processor can. With AVX-512, xsimd 8 multiplies and then adds.
template <std::floating_point T>
[[gnu::always_inline]] inline Batch<T> multiplyAdd(const Batch<T>& a, const Batch<T>& b, const Batch<T>& c) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) {
    return _mm512_fmadd_ps(a, b, c);
  } else {
    return _mm512_fmadd_pd(a, b, c);
  }
#else
  return xsimd::fma(a, b, c);
#endif
}

/// The first `count` lanes, fewer than all, from memory; zeros in the others.
template <std::floating_point T>
Batch<T> loadPartial(const T* from, std::int64_t count) {
#if defined(__AVX512F__)
  const unsigned mask = (1U << count) - 1;
  if constexpr (sizeof(T) == 4) {
    return _mm512_maskz_loadu_ps(mask, from);
  } else {
    return _mm512_maskz_loadu_pd(mask, from);
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 4) {
    const __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), places));
  } else {
    return _mm256_maskload_pd(from,
                              _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), _mm256_setr_epi64x(0, 1, 2, 3)));
  }
#else
  std::array<T, lanes<T>> padded;
  for (std::int64_t i = 0; i < lanes<T>; ++i) padded[i] = i < count ? from[i] : T{0};
  return load(padded.data());
#endif
}

/// Copies fewer than `Limit` elements by two moves that may overlap.
template <std::int64_t Limit, class T>
[[gnu::always_inline]] inline void copyFewerThan(const T* from, std::int64_t count, T* to) {
  constexpr std::int64_t half = Limit / 2;
  if (count >= half) {
    std::memcpy(to, from, half * sizeof(T));
    if constexpr (half > 1) std::memcpy(to + count - half, from + count - half, half * sizeof(T));
  } else if constexpr (half > 1) {
    copyFewerThan<half>(from, count, to);
  }
}

/// AVX2's masked store is not used, since it is slow on AMD's processors.
template <class T>
[[gnu::always_inline]] inline void storePartial(const Batch<T>& batch, T* to, std::int64_t count) {
#if defined(__AVX512F__)
  if constexpr (std::same_as<T, float>) return _mm512_mask_storeu_ps(to, (1U << count) - 1, batch);
  if constexpr (std::same_as<T, double>) return _mm512_mask_storeu_pd(to, (1U << count) - 1, batch);
#endif
  std::array<T, lanes<T>> padded;
  batch.store_unaligned(padded.data());
  copyFewerThan<lanes<T>>(padded.data(), count, to);
}

/// These take up to all the lanes.
template <class T>
[[gnu::always_inline]] inline Batch<T> loadUpTo(const T* from, std::int64_t count) {
  return count >= lanes<T> ? load(from) : loadPartial(from, count);
}

template <class T>
[[gnu::always_inline]] inline void storeUpTo(const Batch<T>& batch, T* to, std::int64_t count) {
  if (count >= lanes<T>) return batch.store_unaligned(to);
  storePartial(batch, to, count);
}

/// The sum of the lanes, added pairwise.
template <class T>
T sumLanes(const Batch<T>& batch) {
  std::array<T, lanes<T>> values;
  batch.store_unaligned(values.data());
  for (std::int64_t half = lanes<T> / 2; half > 0; half /= 2) {
    for (std::int64_t i = 0; i < half; ++i) values[i] += values[i + half];
  }
  return values[0];
}

/// Applies `function` to `count` elements. The tail is padded, not left to scalar code, so that a
/// result does not depend on where its element lies. `out` may be `in`. Even a long function is inlined, so
/// that its constants stay in registers.
template <class T, class Function>
[[gnu::flatten]] void transformBatches(const T* in, std::int64_t count, T* out, const Function& function) {
  std::int64_t i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>) function(load(in + i)).store_unaligned(out + i);
  if (i < count) storePartial(function(loadPartial(in + i, count - i)), out + i, count - i);
}

}  // namespace dodiff::detail
