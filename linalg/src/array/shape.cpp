#include "dodiff/linalg/shape.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/ranges.h>

#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/call_site.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {
namespace {

// Leaves room to count bytes, and to add counts, without overflow.
constexpr std::int64_t maxElementCount = std::int64_t{1} << 56;

std::vector<std::int64_t> valuesOf(std::initializer_list<Shape::Size> sizes) {
  std::vector<std::int64_t> values;
  for (const Shape::Size size : sizes) values.push_back(size.value);
  return values;
}

void check(const Shape& shape) {
  if (shape.rank() > Shape::maxRank)
    detail::fail("a shape has at most {} axes, not {}", Shape::maxRank, shape.rank());
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < detail::unknownSize) detail::fail("{} has a negative size other than -1", shape);
    // A size of 0 does not excuse the others: strides are products of them.
    if (size > maxElementCount / count) detail::fail("{} has more than 2^56 elements", shape);
    count *= std::max<std::int64_t>(size, 1);
  }
}

}  // namespace

Shape::Shape(std::initializer_list<Size> sizes, std::source_location location)
    : Shape(valuesOf(sizes), location) {}

Shape::Shape(const std::vector<std::int64_t>& sizes, std::source_location location) {
  if (sizes.empty()) return;
  sizes_ = std::make_shared<const std::vector<std::int64_t>>(sizes);
  detail::located({"Shape", location}, [&] { check(*this); });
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

int Axes::operator[](int index) const {
  if (index < 0 || index >= size()) detail::fail("the axes {} have no entry {}", *this, index);
  return axes_[index];
}

std::string detail::toText(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", "));
}

std::string detail::toText(const Axes& axes) {
  return fmt::format("{{{}}}", fmt::join(axes.begin(), axes.end(), ", "));
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << detail::toText(shape); }
std::ostream& operator<<(std::ostream& stream, const Axes& axes) { return stream << detail::toText(axes); }

}  // namespace dodiff
