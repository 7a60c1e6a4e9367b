// Arithmetic on arrays, computed at once into a new array. The rules, the kernels and the errors are those of
// the same operators on variables.
#pragma once

#include <concepts>
#include <source_location>
#include <variant>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

/// An array or a plain number, with the caller's line for error messages. Callers need not name it.
class ArrayOperand {
 public:
  ArrayOperand(const NDArray& array, std::source_location location = std::source_location::current())
      : value_(array), location_(location) {}

  template <class Number>
    requires std::is_arithmetic_v<Number> || std::same_as<Number, Scalar>
  ArrayOperand(Number number, std::source_location location = std::source_location::current())
      : value_(Scalar(number)), location_(location) {}

  /// The array, or the number in this type.
  NDArray toArray(DataType type) const;
  const std::source_location& location() const { return location_; }

 private:
  std::variant<NDArray, Scalar> value_;
  std::source_location location_;
};

/// The same for a plain number alone.
class ArrayNumber : public ArrayOperand {
 public:
  template <class Number>
    requires std::is_arithmetic_v<Number> || std::same_as<Number, Scalar>
  ArrayNumber(Number number, std::source_location location = std::source_location::current())
      : ArrayOperand(number, location) {}
};

NDArray operator+(const NDArray& a, const ArrayOperand& b);
NDArray operator-(const NDArray& a, const ArrayOperand& b);
NDArray operator*(const NDArray& a, const ArrayOperand& b);
NDArray operator/(const NDArray& a, const ArrayOperand& b);
NDArray operator+(const ArrayNumber& a, const NDArray& b);
NDArray operator-(const ArrayNumber& a, const NDArray& b);
NDArray operator*(const ArrayNumber& a, const NDArray& b);
NDArray operator/(const ArrayNumber& a, const NDArray& b);
NDArray operator-(const NDArray& a);

/// These write into a's buffer, which its copies share, as in NumPy. So b must broadcast to a's shape. If
/// they throw, a is unchanged.
NDArray& operator+=(NDArray& a, const ArrayOperand& b);
NDArray& operator-=(NDArray& a, const ArrayOperand& b);
NDArray& operator*=(NDArray& a, const ArrayOperand& b);
NDArray& operator/=(NDArray& a, const ArrayOperand& b);

/// These give Bool arrays. To compare whole arrays, use allClose.
NDArray operator<(const NDArray& a, const ArrayOperand& b);
NDArray operator<=(const NDArray& a, const ArrayOperand& b);
NDArray operator>(const NDArray& a, const ArrayOperand& b);
NDArray operator>=(const NDArray& a, const ArrayOperand& b);
NDArray operator<(const ArrayNumber& a, const NDArray& b);
NDArray operator<=(const ArrayNumber& a, const NDArray& b);
NDArray operator>(const ArrayNumber& a, const NDArray& b);
NDArray operator>=(const ArrayNumber& a, const NDArray& b);
NDArray operator==(const NDArray& a, const NDArray& b);
NDArray operator==(const NDArray& a, const ArrayNumber& b);
NDArray operator==(const ArrayNumber& a, const NDArray& b);
NDArray operator!=(const NDArray& a, const NDArray& b);
NDArray operator!=(const NDArray& a, const ArrayNumber& b);
NDArray operator!=(const ArrayNumber& a, const NDArray& b);

}  // namespace dodiff
