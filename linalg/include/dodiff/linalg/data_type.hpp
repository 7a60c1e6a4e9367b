#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace dodiff {

/// The types of elements. A complex type's number counts the bits of both parts.
enum class DataType { Bool, Int8, UInt8, Int32, Int64, Float32, Float64, Complex64, Complex128 };

/// The enumerator's name, such as "Float32".
std::string_view toString(DataType type);
std::ostream& operator<<(std::ostream& stream, DataType type);

/// The bytes that one element takes.
std::size_t sizeOf(DataType type);

/// The DataType whose elements are the C++ type T.
template <class T>
constexpr DataType dataTypeOf() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::same_as<Plain, bool>) {
    return DataType::Bool;
  } else if constexpr (std::same_as<Plain, std::int8_t>) {
    return DataType::Int8;
  } else if constexpr (std::same_as<Plain, std::uint8_t>) {
    return DataType::UInt8;
  } else if constexpr (std::same_as<Plain, std::int32_t>) {
    return DataType::Int32;
  } else if constexpr (std::signed_integral<Plain> && sizeof(T) == sizeof(std::int64_t)) {
    return DataType::Int64;
  } else if constexpr (std::same_as<Plain, float>) {
    return DataType::Float32;
  } else if constexpr (std::same_as<Plain, double>) {
    return DataType::Float64;
  } else if constexpr (std::same_as<Plain, std::complex<float>>) {
    return DataType::Complex64;
  } else {
    static_assert(std::same_as<Plain, std::complex<double>>,
                  "elements are bool, int8_t, uint8_t, int32_t, int64_t, float, double or std::complex");
    return DataType::Complex128;
  }
}

}  // namespace dodiff
