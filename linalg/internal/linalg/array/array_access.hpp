// The untyped side of NDArray.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff::detail {

/// What every buffer is aligned to: a cache line, which is also the widest SIMD register.
inline constexpr std::size_t bufferAlignment = 64;

constexpr std::size_t alignedSize(std::size_t bytes) {
  return (bytes + bufferAlignment - 1) / bufferAlignment * bufferAlignment;
}

/// Uninitialised memory. Throws Error if there is not enough.
std::shared_ptr<void> allocateBytes(std::size_t bytes);

/// An array whose elements are unset.
NDArray allocateArray(const Shape& shape, DataType type);

std::size_t byteCount(const Shape& shape, DataType type);
inline std::size_t byteCount(const NDArray& array) { return byteCount(array.shape(), array.dataType()); }

struct ArrayAccess {
  static NDArray make(const Shape& shape, DataType type, std::shared_ptr<void> data, bool readOnly) {
    return {shape, type, std::move(data), readOnly};
  }
  static NDArray view(const Shape& shape, DataType type, const void* data, bool readOnly);
  static const void* data(const NDArray& array) { return array.data_.get(); }
  static const std::shared_ptr<void>& owner(const NDArray& array) { return array.data_; }
  static void* writableData(const NDArray& array) { return array.checkedData(array.type_, true); }
};

inline const void* rawData(const NDArray& array) { return ArrayAccess::data(array); }

/// Throws if the array is read-only.
inline void* writableData(const NDArray& array) { return ArrayAccess::writableData(array); }

inline NDArray readOnly(const NDArray& array) {
  return ArrayAccess::view(array.shape(), array.dataType(), rawData(array), true);
}

/// What stands for an array of which only the type and shape are read.
inline NDArray withoutData(const Shape& shape, DataType type) {
  return ArrayAccess::view(shape, type, nullptr, true);
}

/// memmove, but the null pointer of an empty array does not upset it.
inline void copyBytes(const void* from, std::size_t bytes, void* to) {
  if (bytes != 0 && from != to) std::memmove(to, from, bytes);
}

/// Copies between arrays of the same size in bytes, which may overlap.
void copyValues(const NDArray& from, const NDArray& to);

/// Adds so many bytes of numbers to others.
void addNumbers(DataType type, const void* from, std::size_t bytes, void* to);

bool overlaps(const void* a, std::size_t aBytes, const void* b, std::size_t bBytes);

}  // namespace dodiff::detail
