// Small steps of reading text, the same in any locale.
#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace dodiff::detail {

/// Of ASCII letters.
inline std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return lower;
}

/// Takes `start` off the text, if that is how it starts.
inline bool consume(std::string_view& text, std::string_view start) {
  const bool found = text.starts_with(start);
  if (found) text.remove_prefix(start.size());
  return found;
}

/// Takes the text up to the first of `ends` off it, and that one too.
inline std::string_view takeUntil(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

inline void skipAny(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(characters)));
}

inline std::string_view withoutByteOrderMark(std::string_view text) {
  consume(text, "\uFEFF");
  return text;
}

/// The number that is the whole text, if a T holds it.
template <class T>
std::optional<T> parse(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// The same for a double. A number that is too small for one is 0, and one that is too large is none.
inline std::optional<double> parseReal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  if (error == std::errc()) return value;
  const std::optional<long double> wide = parse<long double>(text);
  const bool isTiny = wide ? std::abs(*wide) < 1 : lowerCase(text).find("e-") != std::string::npos;
  return isTiny ? std::optional(text.starts_with('-') ? -0.0 : 0.0) : std::nullopt;
}

/// A file's text for a message: in quotes, escaped, and not too long.
inline std::string shown(std::string_view text) {
  constexpr std::size_t mostBytes = 60;
  return fmt::format("{:?}{}", text.substr(0, mostBytes), text.size() > mostBytes ? "..." : "");
}

}  // namespace dodiff::detail
