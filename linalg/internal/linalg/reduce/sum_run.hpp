// The sum of one contiguous run.
#pragma once

#include <algorithm>
#include <complex>
#include <concepts>

#include "linalg/reduce/summation.hpp"
#include "linalg/simd/simd.hpp"

namespace dodiff::detail {

/// The most terms that one Float32 accumulator takes. Its error is then under 64 * 2^-24, or 4e-6.
inline constexpr std::int64_t termsPerAccumulator = 64;

template <class T>
Total<T> sumRun(const T* terms, std::int64_t count) {
  Total<T> total{};
  std::int64_t i = 0;
  if constexpr (std::floating_point<T>) {
    constexpr std::int64_t stride = 4 * lanes<T>;
    while (i + lanes<T> <= count) {
      const std::int64_t end = std::min(count, i + termsPerAccumulator * stride);
      Batch<T> a(T{0});
      Batch<T> b = a;
      Batch<T> c = a;
      Batch<T> d = a;
      for (; i + stride <= end; i += stride) {
        a += load(terms + i);
        b += load(terms + i + lanes<T>);
        c += load(terms + i + 2 * lanes<T>);
        d += load(terms + i + 3 * lanes<T>);
      }
      for (; i + lanes<T> <= end; i += lanes<T>) a += load(terms + i);
      total += sumLanes((a + b) + (c + d));
    }
  }
  for (; i < count; ++i) total += terms[i];
  return total;
}

/// A total as a result. Integer totals are not divided.
template <class T>
T fromTotal(Total<T> total, double divisor) {
  if constexpr (std::integral<T>) {
    return total;
  } else {
    return static_cast<T>(divisor == 1 ? total : total / divisor);
  }
}

}  // namespace dodiff::detail
