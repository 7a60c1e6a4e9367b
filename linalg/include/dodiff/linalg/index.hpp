// What goes between the brackets of an array or a variable.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <source_location>
#include <variant>

#include "dodiff/linalg/shape.hpp"

namespace dodiff {

/// Python's begin:end:step. Negative places count from the end, and those beyond an end are cut to it.
struct Slice {
  std::optional<std::int64_t> begin = {};
  std::optional<std::int64_t> end = {};
  std::int64_t step = 1;
};

/// One place on an axis, which drops that axis, or a Slice, which keeps it. A negative place counts from the
/// end, and one out of range is an error.
class Index {
 public:
  template <class T>
    requires(std::constructible_from<Shape::Size, T> && !std::same_as<T, bool>)
  Index(T place, std::source_location location = std::source_location::current())
      : value_(Shape::Size(place).value), location_(location) {}
  Index(const Slice& slice, std::source_location location = std::source_location::current())
      : value_(slice), location_(location) {}

  /// One of these two is null.
  const std::int64_t* place() const { return std::get_if<std::int64_t>(&value_); }
  const Slice* slice() const { return std::get_if<Slice>(&value_); }

  const std::source_location& location() const { return location_; }

 private:
  std::variant<std::int64_t, Slice> value_;
  std::source_location location_;
};

}  // namespace dodiff
