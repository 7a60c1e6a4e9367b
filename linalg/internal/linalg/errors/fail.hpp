// Throwing an Error with a formatted message, and the formats of linalg's types.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "dodiff/linalg/data_type.hpp"
#include "dodiff/linalg/error.hpp"
#include "dodiff/linalg/shape.hpp"

namespace dodiff::detail {

std::string toText(const Shape& shape);
std::string toText(const Axes& axes);
inline std::string_view toText(DataType type) { return toString(type); }

template <class T>
struct TextFormatter : fmt::formatter<std::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<std::string_view>::format(toText(value), context);
  }
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace dodiff::detail

template <>
struct fmt::formatter<dodiff::Shape> : dodiff::detail::TextFormatter<dodiff::Shape> {};
template <>
struct fmt::formatter<dodiff::Axes> : dodiff::detail::TextFormatter<dodiff::Axes> {};
template <>
struct fmt::formatter<dodiff::DataType> : dodiff::detail::TextFormatter<dodiff::DataType> {};
