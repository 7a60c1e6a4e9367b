// The mean and variance of a group of numbers, by the shifted-data algorithm in double precision.
//
// A pass adds up the differences from a shift, and their squares. For Float32 the shift is the group's first
// element, and one pass is enough. Float64 has no digits or range to spare, so it takes a second pass from
// the mean that the first one found, and starts again on a scaled group if the squares left the range.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "linalg/formulas/libm.hpp"

namespace dodiff::detail {

/// The sums of one pass.
struct Differences {
  double sum = 0, squares = 0;
};

/// Of x * scale, whose mean is shift + rest.
struct Moments {
  template <class T>
  static double scaled(T x, double by) {
    return std::same_as<T, float> ? x : x * by;
  }

  /// Where the first pass starts.
  static Moments startingAt(double first, bool centred, double scale = 1) {
    return {scale, centred ? first * scale : 0};
  }

  /// Adds a contiguous run of the group to a pass.
  template <class T>
  void addRun(const T* x, std::int64_t count, Differences& pass) const {
    constexpr std::int64_t ways = 16;  // independent sums, so that the loop vectorises
    std::array<double, ways> sums{};
    std::array<double, ways> squares{};
    for (; count >= ways; count -= ways, x += ways) {
      for (std::int64_t i = 0; i < ways; ++i) {
        const double difference = scaled(x[i], scale) - shift;
        sums[i] += difference;
        squares[i] += difference * difference;
      }
    }
    for (std::int64_t half = ways / 2; half > 0; half /= 2) {
      for (std::int64_t i = 0; i < half; ++i) {
        sums[i] += sums[i + half];
        squares[i] += squares[i + half];
      }
    }
    for (std::int64_t i = 0; i < count; ++i) {
      const double difference = scaled(x[i], scale) - shift;
      sums[0] += difference;
      squares[0] += difference * difference;
    }
    pass.sum += sums[0];
    pass.squares += squares[0];
  }

  void finishPass(const Differences& pass, std::int64_t count, bool centred) {
    rest = centred ? pass.sum / static_cast<double>(count) : 0;
    variance = std::max(pass.squares / static_cast<double>(count) - rest * rest, 0.0);
  }

  /// Prepares the second pass.
  void shiftToMean() { shift += rest; }

  /// For Float64: the power of two that would keep the squares in range, which is 1 if they were.
  double betterScale() const {
    if (!std::isfinite(variance)) return 0x1p-600;
    return variance < 0x1p-900 && std::abs(shift) < 0x1p-300 ? 0x1p600 : 1;
  }

  template <class T>
  double centred(T x) const {
    return scaled(x, scale) - shift - rest;
  }

  double scale = 1, shift = 0, rest = 0, variance = 0;
};

/// sqrt(a^2 + b), for a and b of at least 0.
template <class Double>
Double rootOfSquarePlus(Double a, Double b) {
  return select(a > 0x1p-500 && a < 0x1p500, number::sqrt(a * a + b),
                [&] { return libm::hypot(a, number::sqrt(b)); });
}

}  // namespace dodiff::detail
