#include "dodiff/arrays/operators.hpp"

#include "dodiff/ops/math.hpp"

#include "array_call.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using namespace detail;

namespace {

using Operator = SDVariable (*)(const Operand&, const Operand&);

NDArray onPair(const CallSite& site, Operator function, const NDArray& a, const NDArray& b) {
  return callOnArrays(site, std::array{a, b}, {}, [&](const SDVariables& x) { return function(x[0], x[1]); });
}

NDArray binary(std::string_view name, Operator function, const NDArray& a, const ArrayOperand& b) {
  const CallSite site{name, b.location()};
  return located(site, [&] { return onPair(site, function, a, b.toArray(a.dataType())); });
}

NDArray fromNumber(std::string_view name, Operator function, const ArrayNumber& a, const NDArray& b) {
  const CallSite site{name, a.location()};
  return located(site, [&] { return onPair(site, function, a.toArray(b.dataType()), b); });
}

NDArray& inPlace(std::string_view name, Operator function, NDArray& a, const ArrayOperand& b) {
  const CallSite site{name, b.location()};
  located(site, [&] {
    const auto applied = [&](const SDVariables& x) { return function(x[0], x[1]); };
    const NDArray result = callOnArrays(site, std::array{a, b.toArray(a.dataType())}, {}, applied, true);
    if (result.shape() != a.shape())
      fail("the result has shape {}, which does not fit in the {} of the array that it is to replace",
           result.shape(), a.shape());
    if (rawData(result) != rawData(a)) copyValues(result, a);
  });
  return a;
}

}  // namespace

NDArray ArrayOperand::toArray(DataType type) const {
  const auto* number = std::get_if<Scalar>(&value_);
  return number != nullptr ? number->toArray(type) : std::get<NDArray>(value_);
}

NDArray operator-(const NDArray& a) {
  return callOnArrays({"operator-"}, {&a, 1}, {}, [](const SDVariables& x) { return -x[0]; });
}

NDArray operator+(const NDArray& a, const ArrayOperand& b) { return binary("operator+", operator+, a, b); }
NDArray operator-(const NDArray& a, const ArrayOperand& b) { return binary("operator-", operator-, a, b); }
NDArray operator*(const NDArray& a, const ArrayOperand& b) { return binary("operator*", operator*, a, b); }
NDArray operator/(const NDArray& a, const ArrayOperand& b) { return binary("operator/", operator/, a, b); }
NDArray operator<(const NDArray& a, const ArrayOperand& b) { return binary("operator<", operator<, a, b); }
NDArray operator<=(const NDArray& a, const ArrayOperand& b) { return binary("operator<=", operator<=, a, b); }
NDArray operator>(const NDArray& a, const ArrayOperand& b) { return binary("operator>", operator>, a, b); }
NDArray operator>=(const NDArray& a, const ArrayOperand& b) { return binary("operator>=", operator>=, a, b); }

NDArray operator+(const ArrayNumber& a, const NDArray& b) { return fromNumber("operator+", operator+, a, b); }
NDArray operator-(const ArrayNumber& a, const NDArray& b) { return fromNumber("operator-", operator-, a, b); }
NDArray operator*(const ArrayNumber& a, const NDArray& b) { return fromNumber("operator*", operator*, a, b); }
NDArray operator/(const ArrayNumber& a, const NDArray& b) { return fromNumber("operator/", operator/, a, b); }
NDArray operator<(const ArrayNumber& a, const NDArray& b) { return fromNumber("operator<", operator<, a, b); }
NDArray operator<=(const ArrayNumber& a, const NDArray& b) {
  return fromNumber("operator<=", operator<=, a, b);
}
NDArray operator>(const ArrayNumber& a, const NDArray& b) { return fromNumber("operator>", operator>, a, b); }
NDArray operator>=(const ArrayNumber& a, const NDArray& b) {
  return fromNumber("operator>=", operator>=, a, b);
}
NDArray operator==(const ArrayNumber& a, const NDArray& b) {
  return fromNumber("operator==", operator==, a, b);
}
NDArray operator!=(const ArrayNumber& a, const NDArray& b) {
  return fromNumber("operator!=", operator!=, a, b);
}

NDArray operator==(const NDArray& a, const ArrayNumber& b) { return binary("operator==", operator==, a, b); }
NDArray operator==(const NDArray& a, const NDArray& b) {
  return binary("operator==", operator==, a, {b, {}});
}
NDArray operator!=(const NDArray& a, const ArrayNumber& b) { return binary("operator!=", operator!=, a, b); }
NDArray operator!=(const NDArray& a, const NDArray& b) {
  return binary("operator!=", operator!=, a, {b, {}});
}

NDArray& operator+=(NDArray& a, const ArrayOperand& b) { return inPlace("operator+=", operator+, a, b); }
NDArray& operator-=(NDArray& a, const ArrayOperand& b) { return inPlace("operator-=", operator-, a, b); }
NDArray& operator*=(NDArray& a, const ArrayOperand& b) { return inPlace("operator*=", operator*, a, b); }
NDArray& operator/=(NDArray& a, const ArrayOperand& b) { return inPlace("operator/=", operator/, a, b); }

}  // namespace dodiff
