#include "dodiff/linalg/shape.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/ranges.h>

#include "linalg/fail.hpp"
#include "linalg/shapes.hpp"

namespace dodiff {
namespace {

// Leaves room to count bytes, and to add counts, without overflow.
constexpr std::int64_t maxElementCount = std::int64_t{1} << 56;

std::vector<std::int64_t> valuesOf(std::initializer_list<Shape::Size> sizes) {
  std::vector<std::int64_t> values;
  for (const Shape::Size size : sizes) values.push_back(size.value);
  return values;
}

}  // namespace

Shape::Shape(std::initializer_list<Size> sizes) : Shape(valuesOf(sizes)) {}

Shape::Shape(const std::vector<std::int64_t>& sizes) {
  if (sizes.empty()) return;
  if (sizes.size() > maxRank) detail::fail("a shape has at most {} axes, not {}", maxRank, sizes.size());
  sizes_ = std::make_shared<const std::vector<std::int64_t>>(sizes);
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) {
    if (size < detail::unknownSize) detail::fail("shape {} has a negative size other than -1", *this);
    // A size of 0 does not excuse the others: strides are products of them.
    if (size > maxElementCount / count) detail::fail("shape {} has more than 2^56 elements", *this);
    count *= std::max<std::int64_t>(size, 1);
  }
}

std::int64_t Shape::operator[](int axis) const { return begin()[detail::normalizeAxis(axis, rank())]; }

std::int64_t Shape::elementCount() const {
  std::int64_t count = 1;
  for (const std::int64_t size : *this) {
    if (size == detail::unknownSize) return size;
    count *= size;
  }
  return count;
}

bool Shape::operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

std::string detail::toText(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", "));
}

std::string detail::toText(const Axes& axes) {
  return fmt::format("{{{}}}", fmt::join(axes.begin(), axes.end(), ", "));
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << detail::toText(shape); }
std::ostream& operator<<(std::ostream& stream, const Axes& axes) { return stream << detail::toText(axes); }

}  // namespace dodiff
