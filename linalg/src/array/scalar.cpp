#include "dodiff/linalg/scalar.hpp"

#include <cmath>
#include <limits>

#include "dodiff/linalg/ndarray.hpp"

#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {
namespace {

template <std::integral T>
bool holds(std::int64_t value) {
  return value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
}

template <std::integral T>
bool holds(double value) {
  return value == std::trunc(value) && value >= -0x1p63 && value < 0x1p63 &&
         holds<T>(static_cast<std::int64_t>(value));
}

template <std::integral T>
bool holds(bool /*value*/) {
  return true;
}

}  // namespace

DataType Scalar::dataType() const {
  return std::visit([]<class T>(T /*value*/) { return dataTypeOf<T>(); }, value_);
}

NDArray Scalar::toArray(DataType type) const {
  const auto convert = [type](auto value) {
    return detail::dispatch(type, [&]<class T>() {
      if constexpr (std::integral<T>) {
        if (!holds<T>(value)) {
          detail::fail("{} cannot hold the number {}; use a type that can", type, value);
        }
      }
      return NDArray::scalar(static_cast<T>(value));
    });
  };
  return std::visit(convert, value_);
}

}  // namespace dodiff
