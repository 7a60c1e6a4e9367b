#pragma once

#include <cstdint>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/threads/tasks.hpp"
#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

/// Copies `shape` elements from a window of one array to a window of another: threaded, free of allocation,
/// and in blocks that stay in the cache if it transposes.
class StridedCopy {
 public:
  StridedCopy(DataType type, const Shape& shape, const Window& from, const Window& to);

  void operator()(const void* from, void* to) const;

 private:
  std::int64_t size_;
  std::int64_t fromOffset_, toOffset_;
  Dimension rows_, columns_;  // of the matrices that it copies
  std::int64_t blockRows_ = 1, blockColumns_ = 1;
  std::vector<Dimension> blocks_;
  Tasks tasks_;
};

}  // namespace dodiff::detail
