#pragma once

#include <cstdint>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/strides.hpp"
#include "linalg/tasks.hpp"

namespace dodiff::detail {

/// Part of a contiguous array: where its first element is, and how to walk it. Strides may be negative.
struct Window {
  std::int64_t offset;
  Strides strides;
};

/// Copies `shape` elements from a window of one array to a window of another: threaded, and free of
/// allocation.
class StridedCopy {
 public:
  StridedCopy(DataType type, const Shape& shape, const Window& from, const Window& to);

  void operator()(const void* from, void* to) const { (this->*copy_)(from, to); }

 private:
  template <class T>
  void copy(const void* from, void* to) const;

  void (StridedCopy::*copy_)(const void*, void*) const;
  Runs runs_;
  std::int64_t fromOffset_, toOffset_;
  Tasks tasks_;
};

}  // namespace dodiff::detail
