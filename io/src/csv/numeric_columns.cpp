#include "csv/numeric_columns.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dodiff/linalg/scalar.hpp"

#include "csv/numerals.hpp"
#include "linalg/array_access.hpp"
#include "linalg/error_context.hpp"
#include "linalg/fail.hpp"
#include "linalg/type_set.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

using Row = Grid::Row;

/// Each column's decimal mark: by its first cell that can have but one; failing that, by the other columns.
class DecimalMarks {
 public:
  explicit DecimalMarks(const Sheet& sheet)
      : sheet_(sheet), marks_(sheet.names.size()), doubts_(sheet.names.size()) {
    if (sheet.decimalMark) return;
    for (const Row& row : sheet.grid.rows) {
      for (std::size_t column = 0; column < row.width; ++column) {
        if (marks_[column] == 0) learn(row, column);
      }
    }
    anyPoint_ = std::ranges::count(marks_, '.') != 0;
    anyComma_ = std::ranges::count(marks_, ',') != 0;
  }

  char of(std::size_t column) const {
    if (sheet_.decimalMark) return *sheet_.decimalMark;
    if (marks_[column] != 0) return marks_[column];
    if (anyPoint_ != anyComma_) return anyPoint_ ? '.' : ',';
    const Row* doubt = doubts_[column];
    if (doubt == nullptr) return '.';
    const std::string_view cell = sheet_.grid.cell(*doubt, column);
    fail("{}: {} is {} with a decimal point, but {} with a decimal comma; set decimalMark",
         placeOf(sheet_, *doubt, column), shown(cell), plainNumeral(cell, '.').value_or(""),
         plainNumeral(cell, ',').value_or(""));
  }

 private:
  void learn(const Row& row, std::size_t column) {
    const std::string_view cell = sheet_.grid.cell(row, column);
    if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; })) return;
    const Reading reading = readingOf(cell);
    if (reading == Reading::Point || reading == Reading::Comma)
      marks_[column] = reading == Reading::Point ? '.' : ',';
    // Between commas, a point is a decimal one unless something speaks against it.
    const bool isUsual = sheet_.delimiter == ',' && cell.find(',') == std::string_view::npos;
    if (reading == Reading::Ambiguous && !isUsual && doubts_[column] == nullptr) doubts_[column] = &row;
  }

  const Sheet& sheet_;
  std::vector<char> marks_;
  std::vector<const Row*> doubts_;
  bool anyPoint_ = false, anyComma_ = false;
};

[[noreturn]] void failOn(std::string_view cell, char mark) {
  if (isMissing(cell))
    fail("the cell is {}; fill it, or set the option \"missing\"", cell.empty() ? "empty" : shown(cell));
  if (readingOf(cell) != Reading::NoNumber)
    fail("{} is no number with {:?} as the decimal mark, which the rest of the column has", shown(cell),
         mark);
  fail("{} is not a number; a column of text is for classes()", shown(cell));
}

template <class T>
T valueOf(const std::string& numeral) {
  if constexpr (std::integral<T>) {
    const std::size_t point = std::min(numeral.find('.'), numeral.size());
    const bool hasFraction = numeral.find_first_not_of(".0", point) != std::string::npos;
    if (const auto whole = parse<T>(std::string_view(numeral).substr(0, point)); whole && !hasFraction)
      return *whole;
  }
  // Unlike a double, a long double holds 1e-400, which then rounds to 0.
  const std::optional<double> exact = parse<double>(numeral);
  const long double value = exact ? *exact : parse<long double>(numeral).value_or(highestOf<long double>());
  const bool isHeld = value >= std::numeric_limits<T>::lowest() && value <= std::numeric_limits<T>::max();
  if constexpr (std::integral<T>) {
    if (isHeld && value == std::floor(value) && std::abs(value) <= 0x1p53) return static_cast<T>(value);
  } else {
    if (isHeld || std::isfinite(static_cast<T>(value))) return static_cast<T>(value);
  }
  fail("{} does not hold {:.60}", dataTypeOf<T>(), numeral);
}

template <class T>
NDArray read(const Sheet& sheet, const std::vector<std::size_t>& columns, const NumberOptions& options) {
  const DecimalMarks found(sheet);
  std::string marks;
  for (const std::size_t column : columns) marks += found.of(column);
  const T missing = Scalar(options.missing.value_or(0)).toArray(options.dataType).item<T>();

  NDArray array = allocateArray({sheet.grid.rows.size(), columns.size()}, options.dataType);
  auto next = array.values<T>().begin();
  for (const Row& row : sheet.grid.rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      *next++ = during([&] { return placeOf(sheet, row, columns[i]); },
                       [&] {
                         const std::string_view cell = sheet.grid.cell(row, columns[i]);
                         if (const auto numeral = plainNumeral(cell, marks[i])) return valueOf<T>(*numeral);
                         if (!options.missing || !isMissing(cell)) failOn(cell, marks[i]);
                         return missing;
                       });
    }
  }
  return array;
}

}  // namespace

NDArray readNumbers(const Sheet& sheet, const std::vector<std::size_t>& columns,
                    const NumberOptions& options) {
  return dispatch<types::real>(options.dataType, [&]<class T>() { return read<T>(sheet, columns, options); });
}

}  // namespace dodiff::detail
