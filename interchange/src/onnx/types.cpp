#include "onnx/types.hpp"

#include <algorithm>
#include <array>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail::interchange {
namespace {

/// In the order of DataType.
constexpr std::array<std::int64_t, 9> numbers = {9, 3, 2, 6, 7, 1, 11, 14, 15};

constexpr std::array names = {
    "UNDEFINED", "FLOAT",      "UINT8",      "INT8",         "UINT16",         "INT16",      "INT32",
    "INT64",     "STRING",     "BOOL",       "FLOAT16",      "DOUBLE",         "UINT32",     "UINT64",
    "COMPLEX64", "COMPLEX128", "BFLOAT16",   "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ",
    "UINT4",     "INT4",       "FLOAT4E2M1", "FLOAT8E8M0",   "UINT2",          "INT2"};

}  // namespace

std::variant<DataType, Unsupported> fromOnnxType(std::int64_t number) {
  if (isHalf(number)) return DataType::Float32;
  if (const auto* found = std::ranges::find(numbers, number); found != numbers.end())
    return static_cast<DataType>(found - numbers.begin());
  const bool isNamed = number >= 0 && number < std::ssize(names);
  return Unsupported{"the type " + (isNamed ? names.at(number) : std::to_string(number))};
}

DataType onnxType(std::int64_t number) {
  const auto type = fromOnnxType(number);
  if (const auto* unsupported = std::get_if<Unsupported>(&type))
    fail("{} is not supported", unsupported->what);
  return std::get<DataType>(type);
}

std::int64_t onnxNumberOf(DataType type) { return numbers.at(static_cast<std::size_t>(type)); }

}  // namespace dodiff::detail::interchange
