#pragma once

#include <iterator>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace dodiff::detail {

/// The first few of some names, in quotes, for a message.
template <class Names>
std::string listing(const Names& names) {
  constexpr std::size_t most = 20;
  std::string text;
  std::size_t count = 0;
  for (const std::string_view name : names) {
    if (count++ == most) return fmt::format("{} and {} more", text, std::size(names) - most);
    text += fmt::format("{}{:?}", text.empty() ? "" : ", ", name.substr(0, 200));
  }
  return count == 0 ? "none" : text;
}

}  // namespace dodiff::detail
