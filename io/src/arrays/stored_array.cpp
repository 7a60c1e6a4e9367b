#include "io/stored_array.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "io/half_floats.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

static_assert(std::endian::native == std::endian::little,
              "arrays are read and written as they lie in memory");

template <class From, class To>
void convert(const void* from, std::int64_t count, void* to) {
  const auto* first = static_cast<const From*>(from);
  std::transform(first, first + count, static_cast<To*>(to), [](From value) {
    if constexpr (std::same_as<From, std::uint64_t>) {
      if (value > INT64_MAX) fail("it has the value {}, which no Int64 holds", value);
    }
    return static_cast<To>(value);
  });
}

/// The first row of each DataType is the one that is written.
constexpr auto storedTypes = std::to_array<StoredType>({
    {"b1", "BOOL", 1, DataType::Bool, convert<std::uint8_t, bool>},
    {"i1", "I8", 1, DataType::Int8},
    {"u1", "U8", 1, DataType::UInt8},
    {"i4", "I32", 4, DataType::Int32},
    {"i8", "I64", 8, DataType::Int64},
    {"f4", "F32", 4, DataType::Float32},
    {"f8", "F64", 8, DataType::Float64},
    {"c8", "C64", 8, DataType::Complex64},
    {"c16", "", 16, DataType::Complex128},
    {"i2", "I16", 2, DataType::Int32, convert<std::int16_t, std::int32_t>},
    {"u2", "U16", 2, DataType::Int32, convert<std::uint16_t, std::int32_t>},
    {"u4", "U32", 4, DataType::Int64, convert<std::uint32_t, std::int64_t>},
    {"u8", "U64", 8, DataType::Int64, convert<std::uint64_t, std::int64_t>},
    {"f2", "F16", 2, DataType::Float32, convert<Float16, float>},
    {"", "BF16", 2, DataType::Float32, convert<Bfloat16, float>},
});

const StoredType* find(std::string_view code, std::string_view StoredType::* column) {
  const auto* found = std::ranges::find(storedTypes, code, column);
  return code.empty() || found == storedTypes.end() ? nullptr : found;
}

}  // namespace

const StoredType* storedTypeInNumpy(std::string_view code) { return find(code, &StoredType::inNumpy); }
const StoredType* storedTypeInSafetensors(std::string_view code) {
  return find(code, &StoredType::inSafetensors);
}
const StoredType& storedTypeOf(DataType type) {
  return *std::ranges::find(storedTypes, type, &StoredType::dataType);
}

Shape storedShape(const std::vector<std::int64_t>& sizes) {
  if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; }))
    fail("it is damaged: a size is negative");
  return {sizes, {}};
}

std::string_view bytesOf(const NDArray& array) {
  return {static_cast<const char*>(rawData(array)), byteCount(array)};
}

}  // namespace dodiff::detail
