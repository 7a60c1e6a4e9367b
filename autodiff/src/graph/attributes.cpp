#include "autodiff/attributes.hpp"

#include <utility>

namespace dodiff::detail {

int toInt(std::int64_t value) {
  if (!std::in_range<int>(value)) fail("{} is out of range", value);
  return static_cast<int>(value);
}

std::vector<int> toInts(const std::vector<std::int64_t>& values) {
  std::vector<int> narrow;
  narrow.reserve(values.size());
  for (const std::int64_t value : values) narrow.push_back(toInt(value));
  return narrow;
}

}  // namespace dodiff::detail

namespace dodiff {
namespace {

template <class T>
T held(const Attributes& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) detail::fail("attribute \"{}\" is missing", name);
  if (!std::holds_alternative<T>(found->second)) detail::fail("attribute \"{}\" has the wrong type", name);
  return std::get<T>(found->second);
}

}  // namespace

// In libstdc++ 12, the copy constructor of such a variant crashes if it runs out of memory.
Attribute::Attribute(const Attribute& other)
    : variant(std::visit([](const auto& value) { return variant(value); }, other)) {}

template <>
bool attributeOf(const Attributes& attributes, const std::string& name) {
  return held<bool>(attributes, name);
}

template <>
std::int64_t attributeOf(const Attributes& attributes, const std::string& name) {
  return held<std::int64_t>(attributes, name);
}

template <>
double attributeOf(const Attributes& attributes, const std::string& name) {
  return held<double>(attributes, name);
}

template <>
std::string attributeOf(const Attributes& attributes, const std::string& name) {
  return held<std::string>(attributes, name);
}

template <>
std::vector<std::int64_t> attributeOf(const Attributes& attributes, const std::string& name) {
  return held<std::vector<std::int64_t>>(attributes, name);
}

}  // namespace dodiff
