#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <source_location>
#include <type_traits>
#include <vector>

namespace dodiff {

/// The sizes of an array's axes. Immutable, and copied without allocating.
/// In a graph, -1 is a size that is known only when the graph is fed.
class Shape {
 public:
  static constexpr int maxRank = 32;

  /// Any integer, so that `Shape{rows, 3}` takes a std::size_t.
  struct Size {
    template <class T>
      requires std::integral<T> || (std::is_enum_v<T> && std::convertible_to<T, std::int64_t>)
    Size(T size)
        : value(std::unsigned_integral<T> && static_cast<std::int64_t>(size) < 0
                    ? INT64_MAX
                    : static_cast<std::int64_t>(size)) {}
    std::int64_t value;
  };

  /// The shape of a scalar.
  Shape() = default;

  /// These throw on a size below -1, a rank above maxRank, or more than 2^56 elements.
  Shape(const std::vector<std::int64_t>& sizes,
        std::source_location location = std::source_location::current());
  Shape(std::initializer_list<Size> sizes, std::source_location location = std::source_location::current());
  template <std::same_as<std::int64_t> T>
  Shape(std::initializer_list<T> sizes, std::source_location location = std::source_location::current())
      : Shape(std::vector<std::int64_t>(sizes), location) {}

  int rank() const { return static_cast<int>(end() - begin()); }

  /// The size of an axis; a negative axis counts from the end.
  std::int64_t operator[](int axis) const;

  /// The number of elements, or -1 if a size is unknown.
  std::int64_t elementCount() const;

  const std::int64_t* begin() const { return sizes_ ? sizes_->data() : nullptr; }
  const std::int64_t* end() const { return sizes_ ? sizes_->data() + sizes_->size() : nullptr; }
  std::vector<std::int64_t> toVector() const { return {begin(), end()}; }

  bool operator==(const Shape& other) const;

 private:
  std::shared_ptr<const std::vector<std::int64_t>> sizes_;
};

/// A list of axes; negative ones count from the end.
class Axes {
 public:
  Axes(std::initializer_list<int> axes = {}) : axes_(axes) {}
  Axes(const std::vector<int>& axes) : axes_(axes) {}
  Axes(int axis) : axes_{axis} {}
  /// No axis: for `max(x, 0.5)`, write maximum.
  template <class T>
    requires std::floating_point<T> || std::same_as<T, bool>
  Axes(T) = delete;

  int size() const { return static_cast<int>(axes_.size()); }
  bool empty() const { return axes_.empty(); }
  /// Throws unless the index is from 0 up to size().
  int operator[](int index) const;
  std::vector<int>::const_iterator begin() const { return axes_.begin(); }
  std::vector<int>::const_iterator end() const { return axes_.end(); }

  bool operator==(const Axes& other) const = default;

 private:
  std::vector<int> axes_;
};

/// As [2, 3] and {0, 1}.
std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Axes& axes);

}  // namespace dodiff
