#include "csv/sheet.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "csv/layout.hpp"
#include "linalg/errors/fail.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

using Row = Grid::Row;

void takeHeader(Sheet& sheet) {
  Grid& grid = sheet.grid;
  const auto found = std::ranges::find(grid.rows, sheet.headerRow, &Row::number);
  if (found == grid.rows.end())
    fail("row {} is blank or beyond its end, so it is no header", sheet.headerRow);
  const Row header = *found;
  for (std::size_t column = 0; column < header.width; ++column)
    sheet.names.emplace_back(grid.cell(header, column));
  sheet.names.resize(header.delimited);
  // NumPy writes "# " before its header.
  if (std::string_view first = sheet.names.front(); consume(first, "# "))
    sheet.names.front() = std::string(first);
  if (sheet.delimiter == ' ' && sheet.names.front() == "#") sheet.names.erase(sheet.names.begin());
  if (found + 1 != grid.rows.end() &&
      std::all_of(found + 1, grid.rows.end(),
                  [&](const Row& row) { return row.delimited == found[1].delimited; }) &&
      lacksIndex(header, found[1], sheet.delimiter))
    sheet.names.emplace(sheet.names.begin());

  std::erase_if(grid.rows, [&](const Row& row) {
    bool isHeader = row.width == header.width;
    for (std::size_t column = 0; isHeader && column < row.width; ++column)
      isHeader = withoutByteOrderMark(grid.cell(row, column)) == grid.cell(header, column);
    return row.number <= header.number || isHeader;
  });
}

void skipRows(Grid& grid, const std::vector<std::int64_t>& numbers) {
  std::set<std::int64_t> skipped;
  for (const std::int64_t number : numbers) {
    if (number == 0 || number < -std::ssize(grid.rows)) fail("skipRows has {}, which is no row", number);
    skipped.insert(number > 0 ? number : grid.rows.end()[number].number);
  }
  std::erase_if(grid.rows, [&](const Row& row) { return skipped.contains(row.number); });
}

/// A row of too few or too many cells may have them in the wrong columns.
void requireAligned(const Sheet& sheet) {
  const auto last =
      std::find_if(sheet.names.rbegin(), sheet.names.rend(), [](const auto& name) { return !name.empty(); });
  const std::size_t named = sheet.names.rend() - last;
  for (const Row& row : sheet.grid.rows) {
    if (row.delimited < named) {
      fail(
          "row {}, column {}: the row ends here, but there are {} columns; add its delimiters, or set "
          "skipRows",
          row.number, row.delimited, named);
    }
    if (row.width > sheet.names.size()) {
      fail(
          "row {}, column {}: {} lies beyond the {} named columns; a cell that holds a {:?} must be in "
          "quotes",
          row.number, row.width, shown(sheet.grid.cell(row, row.width - 1)), sheet.names.size(),
          sheet.delimiter);
    }
  }
}

void requireNoTotals(const Grid& grid) {
  constexpr auto words =
      std::to_array<std::string_view>({"total", "totals", "total:", "grand total", "sum", "summe", "gesamt"});
  const Row& last = grid.rows.back();
  const std::string_view title = grid.cell(last, 0);
  const auto isAlike = [&](const Row& row) { return grid.cell(row, 0) == title; };
  if (std::ranges::count(words, lowerCase(title)) != 0 && std::ranges::count_if(grid.rows, isAlike) == 1)
    fail(
        "row {}, column 1: {} looks like a row of totals; set skipRows to leave it out, or headerRow to keep "
        "it",
        last.number, shown(title));
}

}  // namespace

Sheet readSheet(std::string_view text, Dialect dialect, const CsvOptions& options) {
  Sheet sheet;
  sheet.decimalMark = options.decimalMark;
  sheet.delimiter = dialect.delimiter;
  sheet.grid = split(text, dialect);
  if (sheet.grid.rows.empty()) fail("it is empty");
  if (options.headerRow || options.columnNames.empty()) {
    sheet.headerRow = options.headerRow ? *options.headerRow : findHeader(text, dialect);
    takeHeader(sheet);
  }
  if (!options.columnNames.empty()) sheet.names = options.columnNames;

  // In a table of one column, a row of "" is a missing value, and not a blank one.
  if (sheet.names.size() == 1) {
    for (const std::uint32_t number : sheet.grid.loneEmptyCells) {
      if (number > sheet.headerRow) sheet.grid.rows.push_back({number, 0, 0, 1});
    }
    std::ranges::sort(sheet.grid.rows, {}, &Row::number);
  }
  skipRows(sheet.grid, options.skipRows);
  if (sheet.grid.rows.empty()) fail("it has no row below its header, in row {}", sheet.headerRow);
  requireAligned(sheet);
  if (!options.headerRow && options.columnNames.empty()) requireNoTotals(sheet.grid);
  return sheet;
}

std::string placeOf(const Sheet& sheet, const Row& row, std::size_t column) {
  return fmt::format("row {}, column {} ({})", row.number, column + 1, shown(sheet.names[column]));
}

}  // namespace dodiff::detail
