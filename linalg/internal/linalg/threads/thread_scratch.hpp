// Each thread's own memory, for what kernels cannot keep on a stack that may have only 128 kB. It is mapped,
// not taken from the heap, and lasts as long as the thread.
#pragma once

#include <array>
#include <cstddef>

namespace dodiff::detail {

/// A tile program may call a product, which packs both its factors , so all have separate
/// parts.
class ThreadScratch {
 public:
  explicit ThreadScratch(std::size_t registerBytes) : registerBytes_(registerBytes) {}

  template <class T, std::size_t Count>
  T* packedA() {
    static_assert(Count * sizeof(T) <= sizeof packedA_);
    return reinterpret_cast<T*>(packedA_.data());
  }

  template <class T, std::size_t Count>
  T* packedB() {
    static_assert(Count * sizeof(T) <= sizeof packedB_);
    return reinterpret_cast<T*>(packedB_.data());
  }

  /// For a strip that a tile program is about to read.
  static constexpr std::size_t stripBytes = 512 << 10;
  std::byte* strip() { return strip_.data(); }

  /// A tile program's, or attention's. They follow this object.
  std::byte* registers() { return reinterpret_cast<std::byte*>(this + 1); }
  std::size_t registerBytes() const { return registerBytes_; }

 private:
  std::size_t registerBytes_;
  // Large arrays start on a page, and a plan's frame half-way through one. These start at a quarter, since a
  // load waits for an earlier store to the same place in another page.
  alignas(1024) std::array<std::byte, 96 << 10> packedA_;
  std::array<std::byte, 256 << 10> packedB_;

  std::array<std::byte, stripBytes> strip_;
};

/// Notes, while planning, that a kernel will ask for so many bytes of registers.
void planRegisters(std::size_t bytes);

/// Gives this thread scratch for all that has been planned. That may move it, so no kernel calls these two.
/// With no memory for it, the first returns false and the second throws.
bool tryReserveThreadScratch() noexcept;
void reserveThreadScratch();

/// This thread's scratch. It is reserved now if there is none, or if it has fewer bytes of registers.
ThreadScratch& threadScratch(std::size_t registerBytes = 0);

}  // namespace dodiff::detail
