#pragma once

#include <cstdint>

#include "autodiff/checks.hpp"

namespace dodiff::detail {

/// Reads an op's Int32 or Int64 indices when it runs.
class IndexReader {
 public:
  IndexReader(const DifferentialFunction& op, int argument)
      : indices_(op.arg(argument)), wide_(indices_.dataType() == DataType::Int64) {}

  /// Index `position`, as a number from 0, along an axis of `size`. Throws if it is out of range.
  std::int64_t operator()(const void* data, std::int64_t position, std::int64_t size) const {
    const std::int64_t index = wide_ ? static_cast<const std::int64_t*>(data)[position]
                                     : static_cast<const std::int32_t*>(data)[position];
    if (index >= 0 && index < size) [[likely]]
      return index;
    if (index < -size || index >= size) refuse(index, position, size);
    return index + size;
  }

 private:
  /// Apart, so that a loop over indices keeps these numbers in registers.
  [[noreturn, gnu::noinline]] void refuse(std::int64_t index, std::int64_t position,
                                          std::int64_t size) const {
    fail("indices \"{}\" has {} at position {}, which is out of range for an axis of size {}",
         indices_.name(), index, position, size);
  }

  SDVariable indices_;
  bool wide_;
};

/// The shape of x gathered along an axis.
inline Shape gatheredShape(const Input& x, const Input& indices, int givenAxis) {
  indices.requireType(types::index);
  const int axis = x.axis(givenAxis);
  std::vector<std::int64_t> sizes = x.shape.toVector();
  sizes.insert(sizes.erase(sizes.begin() + axis), indices.shape.begin(), indices.shape.end());
  return sizes;
}

}  // namespace dodiff::detail
