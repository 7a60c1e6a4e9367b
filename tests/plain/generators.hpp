// The two generators that the library's draws and keys come from.
#pragma once

#include <array>
#include <cstdint>

namespace dodiff::test::plain {

using Words = std::array<std::uint32_t, 4>;

inline std::uint32_t lowHalf(std::uint64_t bits) { return static_cast<std::uint32_t>(bits); }
inline std::uint32_t highHalf(std::uint64_t bits) { return static_cast<std::uint32_t>(bits >> 32U); }

/// Philox 4x32 with 10 rounds.
inline Words philox(Words counter, std::uint32_t key0, std::uint32_t key1) {
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9U, key1 += 0xBB67AE85U) {
    const std::uint64_t first = std::uint64_t{0xD2511F53U} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57U} * counter[2];
    counter = {highHalf(second) ^ counter[1] ^ key0, lowHalf(second), highHalf(first) ^ counter[3] ^ key1,
               lowHalf(first)};
  }
  return counter;
}

/// What SplitMix64 gives after so many steps from a state.
inline std::uint64_t splitMix(std::uint64_t state, std::uint64_t steps) {
  std::uint64_t z = state + steps * 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31U);
}

}  // namespace dodiff::test::plain
