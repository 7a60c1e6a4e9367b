// Numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dodiff::detail {

/// The cell as std::from_chars takes it, if it is a number with this decimal mark. Its thousands may be set
/// apart by the other mark, by spaces or by apostrophes. "inf" and "Infinity" are numbers.
std::optional<std::string> plainNumeral(std::string_view cell, char decimalMark);

/// What a cell says of its file's decimal mark.
enum class Reading {
  NoNumber,
  Either,     // it is the same number both ways: 12
  Point,      // 1.5, 0.125, 1,234.5
  Comma,      // 1,5
  Ambiguous,  // 1.234 or 1,234
};
Reading readingOf(std::string_view cell);

/// Empty, or the likes of NA and NaN.
bool isMissing(std::string_view cell);

}  // namespace dodiff::detail
