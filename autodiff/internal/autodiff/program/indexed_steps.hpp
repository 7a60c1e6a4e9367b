// Moves of rows along one axis of the first input, to or from the places that the second input gives.
#pragma once

#include <cstdint>

#include "autodiff/checks.hpp"
#include "linalg/array/strides.hpp"

namespace dodiff::detail {

/// Reads an op's Int32 or Int64 indices when it runs.
class IndexReader {
 public:
  IndexReader(const DifferentialFunction& op, int argument)
      : indices_(op.arg(argument)), wide_(indices_.dataType() == DataType::Int64) {}

  /// For indices that a pass has made or checked, and so are never refused.
  explicit IndexReader(DataType type) : wide_(type == DataType::Int64) {}

  /// Index `position`, as a number from 0, along an axis of `size`. Throws if it is out of range.
  std::int64_t operator()(const void* data, std::int64_t position, std::int64_t size) const {
    const std::int64_t index = wide_ ? static_cast<const std::int64_t*>(data)[position]
                                     : static_cast<const std::int32_t*>(data)[position];
    if (index >= 0 && index < size) [[likely]]
      return index;
    if (index < -size || index >= size) refuse(index, position, size);
    return index + size;
  }

  bool isWide() const { return wide_; }

  /// Apart, so that a loop over indices keeps these numbers in registers.
  [[noreturn, gnu::noinline]] void refuse(std::int64_t index, std::int64_t position,
                                          std::int64_t size) const {
    fail("indices \"{}\" has {} at position {}, which is out of range for an axis of size {}",
         indices_.name(), index, position, size);
  }

 private:
  SDVariable indices_;
  bool wide_;
};

/// A negative index counts from the end, and one that is out of range throws.
struct GatherStep {
  DataType type;
  AxisSplit x;
  std::int64_t count;  // of the indices
  IndexReader indices;
  bool areInRange = false;  // the indices are known to count from 0 and to lie within the axis
};

/// Gives x with the rows of the third input where a gather would read them. Rows that meet are taken first to
/// last.
struct ScatterStep {
  /// What an element becomes, of its old value and its update.
  enum class Combine : std::uint8_t {
    Replace,
    Add,  // to the accuracy of `sum`, however many updates meet
    Max,  // these two give NaN, if either is
    Min,
  };

  GatherStep places;
  Combine combine;
};

}  // namespace dodiff::detail
