#pragma once

#include <array>
#include <utility>

#include "linalg/simd/simd.hpp"

namespace dodiff::detail {

/// Lane i of the result is the sum of register i. It stands for xsimd's haddp, which in version 8 mixes up
/// the lanes of AVX-512.
template <class T, std::size_t Count>
[[gnu::always_inline]] inline Batch<T> sumEach(const std::array<Batch<T>, Count>& registers) {
  if constexpr (Count == 1) {
    return registers[0];
  } else {
    // Each round adds lanes that are `half` apart: those of one register in the lanes without that bit, and
    // those of another in the lanes with it.
    constexpr int half = Count / 2;
    constexpr int second = lanes<T>;
    std::array<Batch<T>, half> halved;
    [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
#pragma GCC unroll 8
      for (int i = 0; i < half; ++i) {
        const typename Batch<T>::register_type a = registers[i];
        const typename Batch<T>::register_type b = registers[i + half];
        halved[i] = __builtin_shufflevector(a, b, ((I & half) != 0 ? second + I : I)...) +
                    __builtin_shufflevector(a, b, ((I & half) != 0 ? second + I - half : I + half)...);
      }
    }(std::make_integer_sequence<int, lanes<T>>());
    return sumEach<T>(halved);
  }
}

}  // namespace dodiff::detail
