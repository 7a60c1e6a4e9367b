// Parts and single elements of an NDArray.

#include <utility>

#include "linalg/array/array_access.hpp"
#include "linalg/array/slicing.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/walk/strided_copy.hpp"

namespace dodiff {

using namespace detail;

NDArray NDArray::operator[](Index index) const { return operator[]({index}); }

NDArray NDArray::operator[](std::initializer_list<Index> indices) const {
  return located(siteOf(indices), [&] {
    requireAxesFor("the array", shape_, indices.size());
    const Strides whole = contiguousStrides(shape_);
    std::vector<std::int64_t> sizes;
    Window window{0, {}};
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      const Index index = std::cmp_less(axis, indices.size()) ? indices.begin()[axis] : Slice{};
      if (const std::int64_t* place = index.place()) {
        window.offset += checkedPlace("the array", shape_, axis, *place) * whole[axis];
        continue;
      }
      const auto [first, count, step] = SlicedAxis(*index.slice(), shape_[axis]);
      window.offset += first * whole[axis];
      window.strides.push_back(step * whole[axis]);
      sizes.push_back(count);
    }
    NDArray part = allocateArray(sizes, type_);
    StridedCopy(type_, part.shape_, window, {0, contiguousStrides(part.shape_)})(data_.get(),
                                                                                 part.data_.get());
    return part;
  });
}

std::size_t NDArray::offsetOf(std::initializer_list<Shape::Size> places) const {
  if (std::cmp_not_equal(places.size(), shape_.rank()))
    fail("the array has shape {}, so an element takes {} indices, not {}", shape_, shape_.rank(),
         places.size());
  std::int64_t offset = 0;
  int axis = 0;
  for (const Shape::Size place : places) {
    offset = offset * shape_[axis] + checkedPlace("the array", shape_, axis, place.value);
    ++axis;
  }
  return static_cast<std::size_t>(offset);
}

void NDArray::set(std::initializer_list<Shape::Size> places, const Scalar& value) & {
  const std::size_t size = sizeOf(type_);
  auto* element = static_cast<std::byte*>(checkedData(type_, true)) + offsetOf(places) * size;
  copyBytes(rawData(value.toArray(type_)), size, element);
}

}  // namespace dodiff
