#include "csv/numeric_columns.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dodiff/linalg/scalar.hpp"

#include "csv/numerals.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/error_context.hpp"
#include "linalg/errors/fail.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

using Row = Grid::Row;

/// Each column's decimal mark: by its first cell that can have but one; failing that, by the other chosen
/// columns. One that was not chosen may hold lists or section numbers.
class DecimalMarks {
 public:
  DecimalMarks(const Sheet& sheet, const std::vector<std::size_t>& chosen)
      : sheet_(sheet), marks_(sheet.names.size(), none), doubts_(sheet.names.size()) {
    if (sheet.decimalMark) return;
    for (const Row& row : sheet.grid.rows) {
      for (const std::size_t column : chosen) {
        if (marks_[column] == none) learn(row, column);
      }
    }
    const bool anyPoint = marks_.find('.') != std::string::npos;
    const bool anyComma = marks_.find(',') != std::string::npos;
    if (anyPoint != anyComma) shared_ = anyPoint ? '.' : ',';
    isPlain_ = sheet.delimiter == ',' && !anyComma;
  }

  char of(std::size_t column) const {
    if (sheet_.decimalMark) return *sheet_.decimalMark;
    if (marks_[column] != none) return marks_[column];
    const Row* doubt = doubts_[column];
    if (doubt == nullptr) return '.';
    const std::string_view cell = sheet_.grid.cell(*doubt, column);
    // Between commas, 1.234 is taken as it stands or not at all.
    const bool isBare = sheet_.delimiter == ',' && cell.find(',') == std::string_view::npos;
    if (isBare ? isPlain_ : shared_ != none) return isBare ? '.' : shared_;
    fail("{}: {} is {} with a decimal point, but {} with a decimal comma; set decimalMark",
         placeOf(sheet_, *doubt, column), shown(cell), plainNumeral(cell, '.').value_or(""),
         plainNumeral(cell, ',').value_or(""));
  }

 private:
  static constexpr char none = ' ';

  /// Of the cells in doubt, it keeps the first with a comma, or else the first.
  void learn(const Row& row, std::size_t column) {
    const auto has = [&](const Row& in, char mark) {
      return sheet_.grid.cell(in, column).find(mark) != std::string_view::npos;
    };
    if (!has(row, '.') && !has(row, ',')) return;
    const Reading reading = readingOf(sheet_.grid.cell(row, column));
    if (reading == Reading::Point || reading == Reading::Comma)
      marks_[column] = reading == Reading::Point ? '.' : ',';
    const Row*& doubt = doubts_[column];
    if (reading == Reading::Ambiguous && (doubt == nullptr || (has(row, ',') && !has(*doubt, ','))))
      doubt = &row;
  }

  const Sheet& sheet_;
  std::string marks_;
  std::vector<const Row*> doubts_;
  char shared_ = none;
  bool isPlain_ = false;
};

[[noreturn]] void failOn(std::string_view cell, char mark) {
  if (isMissing(cell))
    fail("the cell is {}; fill it, or set the option \"missing\"", cell.empty() ? "empty" : shown(cell));
  if (readingOf(cell) != Reading::NoNumber)
    fail("{} is no number with {:?} as the decimal mark, which the rest of the column has", shown(cell),
         mark);
  fail("{} is not a plain number, with no unit or symbol; a column of text is for classes()", shown(cell));
}

template <class T>
T valueOf(const std::string& numeral) {
  if constexpr (std::integral<T>) {
    const std::size_t point = std::min(numeral.find('.'), numeral.size());
    const bool hasFraction = numeral.find_first_not_of(".0", point) != std::string::npos;
    if (const auto whole = parse<T>(std::string_view(numeral).substr(0, point)); whole && !hasFraction)
      return *whole;
  }
  const std::optional<double> value = parseReal(numeral);
  if constexpr (std::integral<T>) {
    if (value && *value == std::floor(*value) && std::abs(*value) <= 0x1p53 &&
        std::in_range<T>(static_cast<std::int64_t>(*value)))
      return static_cast<T>(*value);
  } else {
    if (value && std::isinf(static_cast<T>(*value)) == std::isinf(*value)) return static_cast<T>(*value);
  }
  fail("{} does not hold {:.60}", dataTypeOf<T>(), numeral);
}

template <class T>
NDArray read(const Sheet& sheet, const std::vector<std::size_t>& columns, const NumberOptions& options) {
  const DecimalMarks found(sheet, columns);
  std::string marks;
  for (const std::size_t column : columns) marks += found.of(column);
  const T missing = Scalar(options.missing.value_or(0)).toArray(options.dataType).item<T>();

  NDArray array = allocateArray({sheet.grid.rows.size(), columns.size()}, options.dataType);
  auto next = array.values<T>().begin();
  for (const Row& row : sheet.grid.rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const auto value = [&] {
        const std::string_view cell = sheet.grid.cell(row, columns[i]);
        if (const auto numeral = plainNumeral(cell, marks[i])) return valueOf<T>(*numeral);
        if (const std::string word = lowerCase(cell); word == "true" || word == "false")
          return static_cast<T>(word == "true");
        if (!options.missing || !isMissing(cell)) failOn(cell, marks[i]);
        return missing;
      };
      *next++ = during([&] { return placeOf(sheet, row, columns[i]); }, value);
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
