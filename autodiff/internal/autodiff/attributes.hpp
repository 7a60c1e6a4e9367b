// Typed access to an op's attributes.
#pragma once

#include <algorithm>
#include <concepts>
#include <string>
#include <vector>

#include "dodiff/autodiff/differential_function.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

/// A Shape, Axes or other list of integers as an attribute.
template <class Range>
Attribute listAttribute(const Range& integers) {
  return std::vector<std::int64_t>(integers.begin(), integers.end());
}

/// Throws if the value is beyond an int.
int toInt(std::int64_t value);
std::vector<int> toInts(const std::vector<std::int64_t>& values);

/// Throws if the attribute is missing, or is not a T: one of Attribute's types, or int, Shape, Axes or a
/// vector of int.
template <class T>
T attribute(const Attributes& attributes, const std::string& name) {
  using List = std::vector<std::int64_t>;
  if constexpr (std::same_as<T, int>) {
    return toInt(attribute<std::int64_t>(attributes, name));
  } else if constexpr (std::same_as<T, Shape>) {
    return attribute<List>(attributes, name);
  } else if constexpr (std::same_as<T, Axes> || std::same_as<T, std::vector<int>>) {
    return toInts(attribute<List>(attributes, name));
  } else {
    return attributeOf<T>(attributes, name);
  }
}

/// Throws on a number that is no enumerator, given the `last` one.
template <class Enum>
void requireEnumerator(std::string_view role, Enum value, Enum last) {
  if (value < Enum{} || value > last) fail("{} has no value {}", role, static_cast<int>(value));
}

/// The enumerator whose name, among `names` in the order of their values, is the attribute's text.
template <class Enum>
Enum enumAttribute(const Attributes& attributes, const std::string& name,
                   std::initializer_list<std::string_view> names) {
  const auto text = attribute<std::string>(attributes, name);
  const auto* found = std::ranges::find(names, text);
  if (found == names.end()) fail("attribute \"{}\" cannot be \"{}\"", name, text);
  return static_cast<Enum>(found - names.begin());
}

}  // namespace dodiff::detail
