#pragma once

#include <cstddef>
#include <cstdint>

#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

/// Hands out aligned pieces of a kernel's scratch memory. With no memory, it only counts them.
class Workspace {
 public:
  explicit Workspace(void* memory = nullptr) : memory_(static_cast<std::byte*>(memory)) {}

  template <class T>
  T* take(std::int64_t count) {
    void* piece = memory_ == nullptr ? nullptr : memory_ + bytes_;
    bytes_ += alignedSize(static_cast<std::size_t>(count) * sizeof(T));
    return static_cast<T*>(piece);
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  std::size_t bytes_ = 0;
};

}  // namespace dodiff::detail
