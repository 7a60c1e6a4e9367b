// Sets of data types, and the step from a DataType to its C++ type.
#pragma once

#include <complex>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>

#include "dodiff/linalg/data_type.hpp"

namespace dodiff::detail {

struct TypeSet {
  template <class... Types>
  static constexpr TypeSet of(Types... types) {
    return {((1U << static_cast<unsigned>(types)) | ...)};
  }
  constexpr bool has(DataType type) const { return (bits & of(type).bits) != 0; }
  constexpr TypeSet operator|(TypeSet other) const { return {bits | other.bits}; }

  unsigned bits;
};

/// Such as "Float32 or Float64".
std::string toText(TypeSet set);

/// The inverse of toString. Throws on any other text.
DataType dataTypeNamed(std::string_view name);

namespace types {
inline constexpr TypeSet boolean = TypeSet::of(DataType::Bool);
inline constexpr TypeSet byte = TypeSet::of(DataType::Int8, DataType::UInt8);
inline constexpr TypeSet index = TypeSet::of(DataType::Int32, DataType::Int64);
inline constexpr TypeSet floating = TypeSet::of(DataType::Float32, DataType::Float64);
inline constexpr TypeSet complex = TypeSet::of(DataType::Complex64, DataType::Complex128);
inline constexpr TypeSet integer = byte | index;
inline constexpr TypeSet real = integer | floating;
inline constexpr TypeSet differentiable = floating | complex;
inline constexpr TypeSet numeric = real | complex;
inline constexpr TypeSet all = boolean | numeric;
}  // namespace types

template <class T>
inline constexpr bool isComplex = types::complex.has(dataTypeOf<T>());

/// The type of a complex number's parts. A real type is its own.
template <class T>
using RealOf = decltype(std::abs(T{}));

constexpr DataType realTypeOf(DataType type) {
  if (type == DataType::Complex64) return DataType::Float32;
  return type == DataType::Complex128 ? DataType::Float64 : type;
}

/// The same kind of number in double precision. Other types stay as they are.
constexpr DataType wideTypeOf(DataType type) {
  if (type == DataType::Float32) return DataType::Float64;
  return type == DataType::Complex64 ? DataType::Complex128 : type;
}

/// What no T is below, or above: an infinity where there is one.
template <class T>
constexpr T lowestOf() {
  return std::numeric_limits<T>::has_infinity ? static_cast<T>(-std::numeric_limits<T>::infinity())
                                              : std::numeric_limits<T>::lowest();
}
template <class T>
constexpr T highestOf() {
  return std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity()
                                              : std::numeric_limits<T>::max();
}

using ElementTypes = std::tuple<bool, std::int8_t, std::uint8_t, std::int32_t, std::int64_t, float, double,
                                std::complex<float>, std::complex<double>>;

[[noreturn]] void failOnType(DataType type, TypeSet accepted);

/// Returns `visit.operator()<T>()` for the C++ type of `type`, which is instantiated for `Types` only.
template <TypeSet Types = types::all, unsigned Index = 0, class Visit>
auto dispatch(DataType type, const Visit& visit) {
  constexpr auto candidate = static_cast<DataType>(Index);
  if constexpr (!Types.has(candidate)) {
    return dispatch<Types, Index + 1>(type, visit);
  } else {
    if (type != candidate) {
      if constexpr ((Types.bits >> (Index + 1)) != 0) {
        return dispatch<Types, Index + 1>(type, visit);
      } else {
        failOnType(type, Types);
      }
    }
    return visit.template operator()<std::tuple_element_t<Index, ElementTypes>>();
  }
}

}  // namespace dodiff::detail
