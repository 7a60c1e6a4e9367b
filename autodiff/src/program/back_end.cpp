#include "program/back_end.hpp"

#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

/// Large arrays start on a page, so a frame starts half-way through one. A loop that loads and stores at the
/// same place in two pages is 8% slower: the processor first compares only the addresses' low bits.
std::shared_ptr<void> allocateFrame(std::size_t bytes) {
  constexpr std::size_t halfPage = 2048;
  std::shared_ptr<void> memory = allocateBytes(bytes + halfPage);
  return {memory, static_cast<std::byte*>(memory.get()) + halfPage};
}

}  // namespace dodiff::detail
