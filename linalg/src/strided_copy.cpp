#include "linalg/strided_copy.hpp"

#include <algorithm>

#include "linalg/type_set.hpp"

namespace dodiff::detail {

StridedCopy::StridedCopy(DataType type, const Shape& shape, const Window& from, const Window& to)
    : copy_(dispatch(type, []<class T>() { return &StridedCopy::copy<T>; })),
      runs_(shape, std::array{from.strides, to.strides}),
      fromOffset_(from.offset),
      toOffset_(to.offset),
      tasks_(positionCount(runs_.outer), grainFor(runs_.run.size)) {}

template <class T>
void StridedCopy::copy(const void* from, void* to) const {
  const std::int64_t size = runs_.run.size;
  const std::int64_t fromStride = runs_.run.strides[0];
  const std::int64_t toStride = runs_.run.strides[1];
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    for (Odometer at(runs_.outer, begin); begin < end; ++begin, at.next()) {
      const T* source = static_cast<const T*>(from) + fromOffset_ + at.offset(0);
      T* target = static_cast<T*>(to) + toOffset_ + at.offset(1);
      if (fromStride == 1 && toStride == 1) {
        std::copy_n(source, size, target);
      } else {
        for (std::int64_t i = 0; i < size; ++i) target[i * toStride] = source[i * fromStride];
      }
    }
  });
}

}  // namespace dodiff::detail
