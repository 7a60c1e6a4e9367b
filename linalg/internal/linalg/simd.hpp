// SIMD registers of the build's instruction set. No load or store needs alignment.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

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

/// The first `count` lanes, fewer than all, from memory; ones in the others.
template <class T>
Batch<T> loadPartial(const T* from, std::int64_t count) {
  std::array<T, lanes<T>> padded;
  for (std::int64_t i = 0; i < lanes<T>; ++i) padded[i] = i < count ? from[i] : T{1};
  return load(padded.data());
}

template <class T>
void storePartial(const Batch<T>& batch, T* to, std::int64_t count) {
  std::array<T, lanes<T>> padded;
  batch.store_unaligned(padded.data());
  for (std::int64_t i = 0; i < lanes<T>; ++i) {
    if (i < count) to[i] = padded[i];
  }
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
