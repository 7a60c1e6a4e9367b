#pragma once

#include <array>
#include <cstdint>

#include <Random123/philox.h>

namespace dodiff::detail {

/// The 32-bit words that one op draws under one key. Any block of them can be had without the others, so the
/// draws do not depend on how they are shared among threads.
class RandomBits {
 public:
  static constexpr std::int64_t blockSize = 256;
  using Block = std::array<std::uint32_t, blockSize>;

  RandomBits(std::uint64_t seed, std::uint64_t stream, std::uint64_t key)
      : own_(r123::Philox4x32()({{low(stream), high(stream), low(key), high(key)}},
                                {{low(seed), high(seed)}})) {}

  Block block(std::uint64_t index) const {
    constexpr std::uint64_t counters = blockSize / 4;
    Block words;
    for (std::uint64_t i = 0; i < counters; ++i) {
      const std::uint64_t place = index * counters + i;
      const auto drawn =
          r123::Philox4x32()({{low(place), high(place), own_[0], own_[1]}}, {{own_[2], own_[3]}});
      for (std::uint64_t word = 0; word < 4; ++word) words[word * counters + i] = drawn[word];
    }
    return words;
  }

 private:
  static std::uint32_t low(std::uint64_t bits) { return static_cast<std::uint32_t>(bits); }
  static std::uint32_t high(std::uint64_t bits) { return static_cast<std::uint32_t>(bits >> 32U); }

  r123::Philox4x32::ctr_type own_;
};

/// Whether dropout takes the element that this word is drawn for.
inline bool isDropped(std::uint32_t word, double rate) {
  return word >> 1U < static_cast<std::uint32_t>(rate * 0x1p31);
}

}  // namespace dodiff::detail
