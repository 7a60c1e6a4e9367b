#include "dodiff/linalg/data_type.hpp"

#include <algorithm>
#include <array>
#include <ostream>

#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"
#include "simd/instruction_set.hpp"

namespace dodiff {
namespace {

constexpr std::array<std::string_view, std::tuple_size_v<detail::ElementTypes>> names = {
    "Bool", "Int8", "UInt8", "Int32", "Int64", "Float32", "Float64", "Complex64", "Complex128"};

/// A static link takes only the files that something refers to, and every program needs this one.
[[gnu::used]] constexpr auto* instructionSetCheck = detail::requireInstructionSet;

}  // namespace

std::string_view toString(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  if (index >= names.size()) detail::fail("{} is not a DataType", static_cast<int>(type));
  return names[index];
}

std::ostream& operator<<(std::ostream& stream, DataType type) { return stream << toString(type); }

std::size_t sizeOf(DataType type) {
  return detail::dispatch(type, []<class T>() { return sizeof(T); });
}

DataType detail::dataTypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) fail("no DataType is named \"{}\"", name);
  return static_cast<DataType>(found - names.begin());
}

std::string detail::toText(TypeSet set) {
  std::string text;
  for (unsigned index = 0; index < names.size(); ++index) {
    if (!set.has(static_cast<DataType>(index))) continue;
    if (!text.empty()) text += (set.bits >> (index + 1)) != 0 ? ", " : " or ";
    text += names[index];
  }
  return text;
}

void detail::failOnType(DataType type, TypeSet accepted) {
  fail("the type must be {}, not {}", toText(accepted), type);
}

}  // namespace dodiff
