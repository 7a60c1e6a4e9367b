#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace dodiff::detail {

/// A user's text for a picture: cut to about `mostBytes`, with escapes such as \x01 for what is not printable
/// UTF-8.
inline std::string printable(std::string_view text, std::size_t mostBytes) {
  std::size_t end = std::min(text.size(), mostBytes);
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;  // not inside a UTF-8 character
  const std::string quoted = fmt::format("{:?}", text.substr(0, end));
  std::string shown;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    shown += quoted[i];
  }
  return end < text.size() ? shown + "..." : shown;
}

}  // namespace dodiff::detail
