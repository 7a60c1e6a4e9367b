#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dodiff/linalg/data_type.hpp"
#include "dodiff/linalg/error.hpp"
#include "dodiff/linalg/index.hpp"
#include "dodiff/linalg/scalar.hpp"
#include "dodiff/linalg/shape.hpp"

namespace dodiff {

namespace detail {
struct ArrayAccess;
}

/// A handle to a contiguous row-major array: copies share one buffer, dup() does not.
class NDArray {
 public:
  /// A Float32 array of shape [0].
  NDArray();

  // With no move of its own, an array that was moved from is still whole.
  NDArray(const NDArray&) = default;
  ~NDArray() = default;

  /// Rebinds the handle. So `a[0] = b`, which would change nothing, does not compile.
  NDArray& operator=(const NDArray&) & = default;

  /// A copy of `values`, which must be as many as the shape holds.
  template <class T>
  static NDArray of(const Shape& shape, const std::vector<T>& values) {
    return copyOf<T>(shape, values);
  }
  template <class T>
  static NDArray of(const Shape& shape, std::initializer_list<T> values) {
    return copyOf<T>(shape, values);
  }
  /// An array of rank 0.
  template <class T>
  static NDArray scalar(T value) {
    return of<T>({}, {value});
  }

  /// Wraps memory that the caller keeps alive. It needs no SIMD alignment, and is read-only for a const T.
  template <class T>
  static NDArray borrow(const Shape& shape, T* data) {
    return wrap(shape, dataTypeOf<T>(), data, std::is_const_v<T>);
  }

  /// Filled with 0, with 1, or with a number, which an integer type must hold exactly.
  static NDArray zeros(const Shape& shape, DataType type = DataType::Float32);
  static NDArray ones(const Shape& shape, DataType type = DataType::Float32);
  static NDArray full(const Shape& shape, const Scalar& value, DataType type = DataType::Float32);

  /// Ones on the main diagonal, and zeros elsewhere.
  static NDArray eye(std::int64_t rows, std::int64_t columns, DataType type = DataType::Float32);

  /// begin, begin + step and so on, short of `end`. Computed in double precision, and then cast.
  static NDArray range(double begin, double end, double step = 1, DataType type = DataType::Float32);

  /// So many evenly spaced numbers, from `first` to exactly `last`. Computed in the same way.
  static NDArray linspace(double first, double last, std::int64_t count, DataType type = DataType::Float32);

  /// Uniform draws from `low` up to `high`, which is never drawn, in a floating type.
  static NDArray uniform(const Shape& shape, double low, double high, std::uint64_t seed,
                         DataType type = DataType::Float32);

  /// Normal draws with mean 0, in a floating or complex type (whose two parts are drawn alike).
  /// A seed gives the same draws, rounded, in Float32 as in Float64.
  static NDArray normal(const Shape& shape, double stddev, std::uint64_t seed,
                        DataType type = DataType::Float32);

  const Shape& shape() const { return shape_; }
  DataType dataType() const { return type_; }
  std::int64_t elementCount() const { return shape_.elementCount(); }

  /// A writable copy.
  NDArray dup() const;

  /// A copy in another type, converted as by the op `cast`.
  NDArray castTo(DataType type) const;

  /// The same buffer under another shape, in which one size may be -1, to be inferred.
  NDArray reshape(const Shape& shape) const;

  /// The entries from `begin` up to `end` along the first axis, in the same buffer.
  NDArray rows(std::int64_t begin, std::int64_t end) const;

  /// A copy of a part, as in NumPy: `a[2]` drops the first axis, `a[Slice{1, 4}]` keeps it, and
  /// `a[{Slice{}, -1}]` is a[:, -1].
  NDArray operator[](Index index) const;
  NDArray operator[](std::initializer_list<Index> indices) const;

  /// One element, by a place on each axis. T must be the array's type.
  template <class T>
  T at(std::initializer_list<Shape::Size> places) const {
    return values<T>()[offsetOf(places)];
  }

  /// Writes one element, in the buffer that copies of this handle share.
  void set(std::initializer_list<Shape::Size> places, const Scalar& value) &;

  /// Writes all elements there, from an array of the same type and shape.
  void assign(const NDArray& values) &;

  /// The elements. Throws if T is not the array's type, or if the array is read-only and T is not const.
  template <class T>
  std::span<T> values() & {
    return {static_cast<T*>(checkedData(dataTypeOf<T>(), !std::is_const_v<T>)), length()};
  }
  template <class T>
  std::span<const T> values() const& {
    return {static_cast<const T*>(checkedData(dataTypeOf<T>(), false)), length()};
  }
  template <class T>
  void values() && = delete;  // would dangle: name the array, or call toVector

  /// A copy of the elements, of which T must be the type.
  template <class T>
  std::vector<T> toVector() const {
    const auto elements = values<T>();
    return {elements.begin(), elements.end()};
  }

  /// The value of an array of one element, of which T must be the type.
  template <class T>
  T item() const {
    requireOneElement();
    return values<T>()[0];
  }
  /// The same in any type but a complex one.
  double toDouble() const;

 private:
  friend detail::ArrayAccess;

  NDArray(Shape shape, DataType type, std::shared_ptr<void> data, bool readOnly);

  static NDArray wrap(const Shape& shape, DataType type, const void* data, bool readOnly);
  static NDArray toHold(const Shape& shape, DataType type, std::size_t count);

  template <class T, class Range>
  static NDArray copyOf(const Shape& shape, const Range& source) {
    NDArray array = toHold(shape, dataTypeOf<T>(), source.size());
    std::uninitialized_copy(source.begin(), source.end(), array.values<T>().data());
    return array;
  }

  std::size_t length() const { return static_cast<std::size_t>(elementCount()); }
  void* checkedData(DataType type, bool toWrite) const;
  std::size_t offsetOf(std::initializer_list<Shape::Size> places) const;
  void requireOneElement() const;

  Shape shape_;
  std::shared_ptr<void> data_;
  DataType type_ = DataType::Float32;
  bool readOnly_ = false;
};

/// Arrays by name: feeds, or results.
using Arrays = std::map<std::string, NDArray>;

/// Prints the values in nested brackets and aligned columns, at the stream's precision.
/// Of more than 1000 values, it shows the first and last three along each axis.
std::ostream& operator<<(std::ostream& stream, const NDArray& array);

}  // namespace dodiff
