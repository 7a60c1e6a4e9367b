#pragma once

#include <cstdint>

namespace dodiff::detail {

/// The finaliser of SplitMix64: each bit of the result depends on each bit of the argument.
constexpr std::uint64_t mixBits(std::uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31U;
}

}  // namespace dodiff::detail
