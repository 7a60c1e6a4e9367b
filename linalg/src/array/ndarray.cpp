#include "dodiff/linalg/ndarray.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>

#include <sys/mman.h>

#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using detail::fail;

namespace {

void requireKnown(const Shape& shape) {
  if (!detail::isKnown(shape))
    fail("an array cannot have shape {}: only a placeholder's size may be -1", shape);
}

}  // namespace

std::shared_ptr<void> detail::allocateBytes(std::size_t bytes) {
  constexpr std::size_t hugePage = std::size_t{2} << 20U;
  const bool huge = bytes >= hugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? hugePage : bufferAlignment, std::max<std::size_t>(bytes, 1)) != 0) {
    fail("out of memory: {} bytes could not be allocated", bytes);
  }
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);  // only advice: fewer TLB misses where it is taken
  return {memory, std::free};
}

std::size_t detail::byteCount(const Shape& shape, DataType type) {
  return static_cast<std::size_t>(shape.elementCount()) * sizeOf(type);
}

NDArray detail::allocateArray(const Shape& shape, DataType type) {
  requireKnown(shape);
  return ArrayAccess::make(shape, type, allocateBytes(byteCount(shape, type)), false);
}

NDArray detail::ArrayAccess::view(const Shape& shape, DataType type, const void* data, bool readOnly) {
  return make(shape, type, {std::shared_ptr<void>(), const_cast<void*>(data)}, readOnly);
}

void detail::copyValues(const NDArray& from, const NDArray& to) {
  copyBytes(rawData(from), byteCount(from), writableData(to));
}

void detail::addNumbers(DataType type, const void* from, std::size_t bytes, void* to) {
  dispatch<types::real>(realTypeOf(type), [&]<class T>() {
    const std::span terms(static_cast<const T*>(from), bytes / sizeof(T));
    std::transform(terms.begin(), terms.end(), static_cast<T*>(to), static_cast<T*>(to), std::plus<T>());
  });
}

bool detail::overlaps(const void* a, std::size_t aBytes, const void* b, std::size_t bBytes) {
  const auto aStart = reinterpret_cast<std::uintptr_t>(a);
  const auto bStart = reinterpret_cast<std::uintptr_t>(b);
  return aStart < bStart + bBytes && bStart < aStart + aBytes;
}

NDArray::NDArray() {
  static const Shape empty{0};
  shape_ = empty;
}

NDArray::NDArray(Shape shape, DataType type, std::shared_ptr<void> data, bool readOnly)
    : shape_(std::move(shape)), data_(std::move(data)), type_(type), readOnly_(readOnly) {}

NDArray NDArray::wrap(const Shape& shape, DataType type, const void* data, bool readOnly) {
  requireKnown(shape);
  if (data == nullptr && shape.elementCount() != 0) fail("borrow: the pointer for shape {} is null", shape);
  return detail::ArrayAccess::view(shape, type, data, readOnly);
}

NDArray NDArray::toHold(const Shape& shape, DataType type, std::size_t count) {
  requireKnown(shape);
  if (std::cmp_not_equal(count, shape.elementCount())) {
    fail("NDArray::of: shape {} takes {} values, but {} were given", shape, shape.elementCount(), count);
  }
  return detail::allocateArray(shape, type);
}

NDArray NDArray::zeros(const Shape& shape, DataType type) {
  NDArray array = detail::allocateArray(shape, type);
  std::memset(array.data_.get(), 0, detail::byteCount(array));
  return array;
}

NDArray NDArray::ones(const Shape& shape, DataType type) { return full(shape, 1, type); }

NDArray NDArray::full(const Shape& shape, const Scalar& value, DataType type) {
  const NDArray element = value.toArray(type);
  NDArray array = detail::allocateArray(shape, type);
  detail::dispatch(type, [&]<class T>() { std::ranges::fill(array.values<T>(), element.item<T>()); });
  return array;
}

NDArray NDArray::eye(std::int64_t rows, std::int64_t columns, DataType type) {
  NDArray array = zeros({rows, columns}, DataType::Bool);
  for (std::int64_t i = 0; i < std::min(rows, columns); ++i) array.values<bool>()[i * (columns + 1)] = true;
  return array.castTo(type);
}

NDArray NDArray::range(double begin, double end, double step, DataType type) {
  const double count = std::ceil((end - begin) / step);
  if (!std::isfinite(count) || count > 0x1p56)
    fail("range: steps of {} do not lead from {} to {}", step, begin, end);
  NDArray array = detail::allocateArray({static_cast<std::int64_t>(std::max(count, 0.0))}, DataType::Float64);
  double steps = 0;
  for (double& value : array.values<double>()) value = begin + step * steps++;
  return array.castTo(type);
}

NDArray NDArray::linspace(double first, double last, std::int64_t count, DataType type) {
  if (count < 0 || !std::isfinite(first) || !std::isfinite(last))
    fail("linspace: there are no {} evenly spaced numbers from {} to {}", count, first, last);
  NDArray array = detail::allocateArray({count}, DataType::Float64);
  // Whole steps give whole numbers, which a cast must not find a little short. Halves cannot overflow.
  const double scale = std::isfinite(last - first) ? 1 : 2;
  const double step =
      (last / scale - first / scale) / static_cast<double>(std::max<std::int64_t>(count - 1, 1));
  double steps = 0;
  for (double& value : array.values<double>()) value = scale * (first / scale + step * steps++);
  if (count > 1) array.values<double>().back() = last;
  return array.castTo(type);
}

NDArray NDArray::dup() const {
  NDArray copy = detail::allocateArray(shape_, type_);
  detail::copyValues(*this, copy);
  return copy;
}

void NDArray::assign(const NDArray& values) & {
  if (values.type_ != type_ || values.shape_ != shape_)
    fail("assign: the array is {} {}, but the values are {} {}", type_, shape_, values.type_, values.shape_);
  detail::copyValues(values, *this);
}

NDArray NDArray::reshape(const Shape& shape) const {
  const auto result = detail::reshaped(shape_, shape);
  if (!result) fail("reshape: the {} elements of shape {} do not fill {}", elementCount(), shape_, shape);
  return {*result, type_, data_, readOnly_};
}

NDArray NDArray::rows(std::int64_t begin, std::int64_t end) const {
  if (shape_.rank() == 0 || begin < 0 || begin > end || end > shape_[0]) {
    fail("rows: an array of shape {} has no rows from {} up to {}", shape_, begin, end);
  }
  std::vector<std::int64_t> sizes = shape_.toVector();
  sizes[0] = begin;
  auto* first = static_cast<std::byte*>(data_.get()) + detail::byteCount(sizes, type_);
  sizes[0] = end - begin;
  return {sizes, type_, {data_, first}, readOnly_};
}

double NDArray::toDouble() const {
  if (length() != 1 || detail::types::complex.has(type_))
    fail("toDouble: the array is {} {}, not one real number", type_, shape_);
  return castTo(DataType::Float64).item<double>();
}

void* NDArray::checkedData(DataType type, bool toWrite) const {
  if (type != type_)
    fail("the array holds {}, not {}; read it as that, or convert it with castTo", type_, type);
  if (toWrite && readOnly_) fail("the array is read-only; read it as const, or write to a dup()");
  return data_.get();
}

void NDArray::requireOneElement() const {
  if (length() != 1) fail("item: the array has shape {}, not one element", shape_);
}

}  // namespace dodiff
