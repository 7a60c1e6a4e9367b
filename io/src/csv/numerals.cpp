#include "csv/numerals.hpp"

#include <algorithm>
#include <array>

#include "text.hpp"

namespace dodiff::detail {
namespace {

/// Moves the digits at the start of `from` to the end of `to`. Returns how many there were.
std::size_t moveDigits(std::string_view& from, std::string& to) {
  const auto count = std::ranges::find_if(from, [](char c) { return c < '0' || c > '9'; }) - from.begin();
  to += from.substr(0, count);
  from.remove_prefix(count);
  return count;
}

void moveSign(std::string_view& from, std::string& to) {
  if (consume(from, "-") || consume(from, "\u2212")) {
    to += '-';
  } else {
    consume(from, "+");
  }
}

/// False if a group is not of three digits.
bool moveThousands(std::string_view& from, std::string& to, char decimalMark) {
  const auto separators = std::to_array<std::string_view>(
      {decimalMark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"});
  for (const std::string_view separator : separators) {
    if (!from.starts_with(separator)) continue;
    while (consume(from, separator)) {
      if (moveDigits(from, to) != 3) return false;
    }
    break;
  }
  return true;
}

}  // namespace

std::optional<std::string> plainNumeral(std::string_view cell, char decimalMark) {
  std::string plain;
  moveSign(cell, plain);
  constexpr std::string_view infinity = "infinity";
  if (cell.size() <= infinity.size() && (lowerCase(cell) == "inf" || lowerCase(cell) == infinity))
    return plain + "inf";
  const bool startsWithZero = cell.starts_with('0');
  std::size_t digits = moveDigits(cell, plain);
  if (digits >= 1 && digits <= 3 && !startsWithZero && !moveThousands(cell, plain, decimalMark))
    return std::nullopt;
  if (consume(cell, {&decimalMark, 1})) digits += moveDigits(cell, plain += '.');
  if (digits == 0) return std::nullopt;
  if (consume(cell, "e") || consume(cell, "E")) {
    moveSign(cell, plain += 'e');
    if (moveDigits(cell, plain) == 0) return std::nullopt;
  }
  return cell.empty() ? std::optional(std::move(plain)) : std::nullopt;
}

Reading readingOf(std::string_view cell) {
  const std::optional<std::string> byPoint = plainNumeral(cell, '.');
  const std::optional<std::string> byComma = plainNumeral(cell, ',');
  if (!byPoint || !byComma) return byPoint ? Reading::Point : byComma ? Reading::Comma : Reading::NoNumber;
  if (*byPoint == *byComma) return Reading::Either;
  // Thousands are not set apart before an exponent.
  if (cell.find_first_of("eE") == std::string_view::npos) return Reading::Ambiguous;
  return cell.find('.') == std::string_view::npos ? Reading::Comma : Reading::Point;
}

bool isMissing(std::string_view cell) {
  constexpr auto spellings = std::to_array<std::string_view>({"", "na", "n/a", "#n/a", "nan", "null", "?"});
  return cell.size() <= 4 && std::ranges::count(spellings, lowerCase(cell)) != 0;
}

}  // namespace dodiff::detail
