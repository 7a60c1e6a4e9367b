// The two floating types of 16 bits, which files hold and dodiff reads as Float32.
#pragma once

#include <bit>
#include <cstdint>

namespace dodiff::detail {

/// IEEE 754's binary16. C++20 has no such type, and GCC 12 no extension for it on Arm.
struct Float16 {
  explicit operator float() const {
    constexpr std::uint32_t infinity = 0x7C00;
    const std::uint32_t size = bits & 0x7FFFU;
    const std::uint32_t newBias = size < infinity ? 127 - 15 : 255 - 31;
    const float value = size < 0x400 ? static_cast<float>(size) * 0x1p-24F
                                     : std::bit_cast<float>((size << 13U) + (newBias << 23U));
    return bits == size ? value : -value;
  }
  std::uint16_t bits;
};

/// The upper half of a Float32.
struct Bfloat16 {
  explicit operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16U); }
  std::uint16_t bits;
};

}  // namespace dodiff::detail
