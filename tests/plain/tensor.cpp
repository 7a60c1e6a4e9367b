#include "plain/tensor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>
#include <utility>

namespace dodiff::test::plain {
namespace {

bool isSingle(DataType type) { return type == DataType::Float32 || type == DataType::Complex64; }
bool isNaN(const Number& number) { return std::isnan(number.real()) || std::isnan(number.imag()); }

template <class T>
void read(const NDArray& array, std::vector<Element>& elements) {
  Element* element = elements.data();
  for (const T& value : array.values<T>()) (element++)->value = Number(value);
}

Number wrapped(const Element& element, DataType type) {
  if (type == DataType::Int8) return static_cast<std::int8_t>(element.whole());
  if (type == DataType::UInt8) return static_cast<std::uint8_t>(element.whole());
  if (type == DataType::Int32) return static_cast<std::int32_t>(element.whole());
  return element.value;
}

/// A result below the least normal number may underflow.
Real toleranceOf(const Element& expected, DataType type) {
  if (epsilonOf(type) == 0 || expected.scale == 0 || !std::isfinite(expected.scale)) return 0;
  const Real least = isSingle(type) ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return allowedRoundings * epsilonOf(type) * expected.scale + least;
}

}  // namespace

Real magnitude(const Number& number) { return std::abs(number.real()) + std::abs(number.imag()); }

void Element::add(const Number& term) {
  scale = std::max(scale, magnitude(value)) + magnitude(term);
  value += term;
}

Tensor::Tensor(List tensorSizes) : sizes(std::move(tensorSizes)), elements(countOf(sizes)) {}

Tensor::Tensor(const NDArray& array) : Tensor(array.shape().toVector()) {
  if (array.dataType() < DataType::Float32) {
    read<std::int64_t>(array.castTo(DataType::Int64), elements);
  } else {
    read<std::complex<double>>(array.castTo(DataType::Complex128), elements);
  }
}

std::int64_t countOf(const List& sizes) {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= size;
  return count;
}

std::int64_t offsetOf(const List& index, const List& sizes) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0, rank = sizes.size(); axis < rank; ++axis)
    offset = offset * sizes[axis] + index[axis];
  return offset;
}

void advance(List& index, const List& sizes) {
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    if (++index[axis] < sizes[axis]) return;
    index[axis] = 0;
  }
}

Real epsilonOf(DataType type) {
  if (type < DataType::Float32) return 0;
  return isSingle(type) ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

std::string differenceOf(const Tensor& actual, const Tensor& expected, DataType type) {
  std::ostringstream text;
  text.precision(std::numeric_limits<Real>::digits10 + 1);
  if (actual.sizes != expected.sizes) {
    text << "the shape is " << Shape(actual.sizes) << ", not " << Shape(expected.sizes);
    return text.str();
  }
  const Element* given = actual.elements.data();
  for (const Element& element : expected.elements) {
    const Number& value = (given++)->value;
    const Number wanted = wrapped(element, type);
    if (value == wanted || (isNaN(value) && isNaN(wanted))) continue;
    const Real tolerance = toleranceOf(element, type);
    if (magnitude(value - wanted) <= tolerance) continue;
    text << "element " << &element - expected.elements.data() << " of " << Shape(actual.sizes) << " is "
         << value << ", not " << wanted << " within " << tolerance;
    break;
  }
  return text.str();
}

}  // namespace dodiff::test::plain
