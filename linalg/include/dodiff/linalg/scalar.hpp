#pragma once

#include <concepts>
#include <cstdint>
#include <variant>

#include "dodiff/linalg/data_type.hpp"

namespace dodiff {

class NDArray;

/// A plain number beside a variable, whose type it takes. An Int64 stays exact.
class Scalar {
 public:
  template <class T>
    requires std::integral<T> || std::floating_point<T>
  Scalar(T value) : value_(static_cast<double>(value)) {
    if constexpr (std::same_as<T, bool>) {
      value_ = value;
    } else if constexpr (std::integral<T>) {
      const auto whole = static_cast<std::int64_t>(value);
      if (std::signed_integral<T> || whole >= 0) value_ = whole;
    }
  }

  /// Float64, Int64 or Bool: the kind of number that it was written as.
  DataType dataType() const;

  /// The number as an array of rank 0. Throws if an integer or Bool type cannot hold it exactly.
  NDArray toArray(DataType type) const;

 private:
  std::variant<double, std::int64_t, bool> value_;
};

}  // namespace dodiff
