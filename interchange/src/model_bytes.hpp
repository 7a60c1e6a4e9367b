// The limits on what a reader takes in.
#pragma once

#include <climits>

#include "io/files.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail::interchange {

/// The content of a file that holds a protocol buffer.
inline std::string messageIn(const std::filesystem::path& path) {
  const InputFile file(path);
  if (file.size() == 0) fail("it is empty");
  if (file.size() > INT_MAX) fail("it has {} bytes, but a protocol buffer is limited to 2 GiB", file.size());
  return file.text(0, file.size());
}

inline void requireBytes(std::uint64_t given, const Shape& shape, DataType type) {
  if (given != byteCount(shape, type))
    fail("it is {} {}, which takes {} bytes, but it has {}", type, shape, byteCount(shape, type), given);
}

/// The memory that a model's arrays may still take.
class ArrayBudget {
 public:
  explicit ArrayBudget(std::int64_t maxBytes) : limit_(maxBytes), left_(maxBytes) {}

  /// An array whose elements are unset.
  NDArray allocate(const Shape& shape, DataType type) {
    left_ -= static_cast<std::int64_t>(byteCount(shape, type));
    if (left_ < 0) fail("with its {} {}, the arrays take more than maxBytes, {}", type, shape, limit_);
    return allocateArray(shape, type);
  }

 private:
  std::int64_t limit_, left_;
};

/// Makes each byte of a Bool array that was read raw 0 or 1.
inline void normalizeBools(const NDArray& array) {
  if (array.dataType() != DataType::Bool) return;
  const std::span bytes(static_cast<std::uint8_t*>(writableData(array)), byteCount(array));
  for (std::uint8_t& byte : bytes) byte = byte != 0 ? 1 : 0;
}

}  // namespace dodiff::detail::interchange
