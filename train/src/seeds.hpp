// Randomness that is the same with every standard library, which std::shuffle and the distributions are not.
#pragma once

#include <cstdint>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "linalg/array/mix_bits.hpp"

namespace dodiff::detail {

/// A seed of its own for each `purpose` and `number`.
inline std::uint64_t derivedSeed(std::uint64_t seed, std::string_view purpose, std::uint64_t number = 0) {
  // FNV-1a over the text, with SplitMix64's finaliser after each part.
  std::uint64_t hash = mixBits(seed) ^ 0xCBF29CE484222325U;
  for (const char byte : purpose) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3U;
  return mixBits(mixBits(hash) + number);
}

/// 0, 1, 2 and so on.
inline std::vector<std::int64_t> inOrder(std::int64_t count) {
  std::vector<std::int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

inline std::vector<std::int64_t> shuffled(std::int64_t count, std::uint64_t seed) {
  std::vector<std::int64_t> order = inOrder(count);
  std::mt19937_64 engine(seed);
  for (std::size_t left = order.size(); left > 1; --left) std::swap(order[left - 1], order[engine() % left]);
  return order;
}

}  // namespace dodiff::detail
