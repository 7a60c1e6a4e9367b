// The arrays that plain references compute with. Every type is held as complex long double, which is exact
// for any element, Int64 included.
#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <vector>

#include <dodiff/linalg/ndarray.hpp>

namespace dodiff::test::plain {

using Real = long double;
using Number = std::complex<Real>;
using List = std::vector<std::int64_t>;  // sizes, axes, or an index with an entry for each axis

/// How many epsilons of its scale an element may be off.
inline constexpr Real allowedRoundings = 8;

/// A value, and the size of the terms that it is made of. A kernel may miss the value by a few roundings of
/// that size. For example, 100 - 99 has value 1 and scale 199. A scale of 0 asks for the exact value.
struct Element {
  Real real() const { return value.real(); }
  std::int64_t whole() const { return static_cast<std::int64_t>(value.real()); }
  void add(const Number& term);

  Number value = 0;
  Real scale = 0;
};

/// |re| + |im|, which is near enough to the modulus for a scale.
Real magnitude(const Number& number);

/// The result of a few multiplications or divisions, whose error is relative to itself.
inline Element rounded(const Number& value) { return {value, magnitude(value)}; }

/// Row-major, and zeros at first.
struct Tensor {
  explicit Tensor(List tensorSizes);
  explicit Tensor(const NDArray& array);

  std::int64_t count() const { return std::ssize(elements); }
  std::int64_t rank() const { return std::ssize(sizes); }

  Element& operator[](std::int64_t offset) { return elements.at(offset); }
  const Element& operator[](std::int64_t offset) const { return elements.at(offset); }

  List sizes;
  std::vector<Element> elements;
};

using Tensors = std::vector<Tensor>;

std::int64_t countOf(const List& sizes);
std::int64_t offsetOf(const List& index, const List& sizes);

/// A negative axis or index counts from the end.
inline std::int64_t fromStart(std::int64_t place, std::int64_t size) {
  return place < 0 ? place + size : place;
}

/// Steps to the next index in row-major order.
void advance(List& index, const List& sizes);

/// Calls `visit(index, offset)` in row-major order.
template <class Visit>
void forEachIndex(const List& sizes, const Visit& visit) {
  List index(sizes.size());
  for (std::int64_t offset = 0, count = countOf(sizes); offset < count; ++offset, advance(index, sizes))
    visit(index, offset);
}

/// The gap between 1 and the next number of the type; 0 for integers and Bool.
Real epsilonOf(DataType type);

/// Describes the first difference that rounding in the type does not explain. Empty if there is none.
/// Integers wrap, and NaN equals NaN.
std::string differenceOf(const Tensor& actual, const Tensor& expected, DataType type);

}  // namespace dodiff::test::plain
