#include "csv/sheet.hpp"

#include <algorithm>
#include <map>

#include "csv/numerals.hpp"
#include "linalg/fail.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

using Row = Grid::Row;

template <class Predicate>
std::size_t countCells(const Grid& grid, const Row& row, const Predicate& holds) {
  std::size_t count = 0;
  for (std::size_t column = 0; column < row.width; ++column) count += holds(grid.cell(row, column)) ? 1 : 0;
  return count;
}

std::size_t filledCells(const Grid& grid, const Row& row) {
  return countCells(grid, row, [](std::string_view cell) { return !cell.empty(); });
}

std::size_t numericCells(const Grid& grid, const Row& row) {
  return countCells(grid, row, [](std::string_view cell) { return readingOf(cell) != Reading::NoNumber; });
}

struct Usual {
  std::size_t value = 0, rows = 0;
};

/// The commonest value of a measure of rows; of equally common ones, the largest.
template <class Measure>
Usual usual(const Grid& grid, const Measure& measure) {
  std::map<std::size_t, std::size_t> counts;
  for (const Row& row : grid.rows) ++counts[measure(row)];
  Usual most;
  for (const auto& [value, rows] : counts) most = rows >= most.rows ? Usual{value, rows} : most;
  return most;
}

/// The one that cuts the most rows into equally many cells. A comma comes last, since it is also a decimal
/// mark.
char findDelimiter(std::string_view text) {
  char best = ',';
  double bestShare = 0;
  for (const char candidate : {'\t', ';', '|', ','}) {
    const Grid grid = sample(text, candidate);
    const Usual width = usual(grid, [](const Row& row) { return row.delimited > 1 ? row.delimited : 0; });
    if (width.value == 0) continue;
    const double share = static_cast<double>(width.rows) / static_cast<double>(grid.rows.size());
    if (share <= bestShare) continue;
    best = candidate;
    bestShare = share;
  }
  return best;
}

/// The first row that is as full as most are. The header of an index, as pandas writes it, may be empty.
std::uint32_t findHeader(const Grid& grid) {
  const std::size_t full = usual(grid, [&](const Row& row) { return filledCells(grid, row); }).value;
  const auto isFull = [&](const Row& row) {
    return filledCells(grid, row) + (grid.cell(row, 0).empty() ? 1 : 0) >= full &&
           !grid.cell(row, 0).starts_with("sep=");
  };
  auto header = std::find_if(grid.rows.begin(), grid.rows.end(), isFull);
  if (header == grid.rows.end()) fail("no row can be its header; set headerRow");

  // Titles can be as full. Where the data has numbers, they are told by the blank row or the # that marks
  // them.
  const auto data = std::find_if(header, grid.rows.end(), [&](const Row& row) {
    return isFull(row) && 2 * numericCells(grid, row) > full;
  });
  for (auto row = header + 1; data != grid.rows.end() && row < data; ++row) {
    const bool followsTitle = row->number > row[-1].number + 1 || grid.cell(row[-1], 0).starts_with('#');
    if (followsTitle && isFull(*row) && numericCells(grid, *row) == 0) header = row;
  }

  const std::size_t fractions =
      countCells(grid, *header, [](std::string_view cell) { return readingOf(cell) > Reading::Either; });
  if (fractions != 0 || numericCells(grid, *header) == filledCells(grid, *header)) {
    fail(
        "row {} looks like its header, but has numbers; set headerRow if it is, and columnNames if there is "
        "none, "
        "or delimiter if it was cut wrongly",
        header->number);
  }
  return header->number;
}

void takeHeader(Sheet& sheet) {
  Grid& grid = sheet.grid;
  const auto found = std::ranges::find(grid.rows, sheet.headerRow, &Row::number);
  if (found == grid.rows.end())
    fail("row {} is blank or beyond its end, so it is no header", sheet.headerRow);
  const Row header = *found;
  for (std::size_t column = 0; column < header.width; ++column)
    sheet.names.emplace_back(grid.cell(header, column));
  if (std::string_view first = sheet.names.front(); consume(first, "# "))
    sheet.names.front() = std::string(first);  // NumPy's
  sheet.names.resize(header.delimited);

  std::erase_if(grid.rows, [&](const Row& row) {
    bool isHeader = row.width == header.width;
    for (std::size_t column = 0; isHeader && column < row.width; ++column)
      isHeader = withoutByteOrderMark(grid.cell(row, column)) == grid.cell(header, column);
    return row.number <= header.number || isHeader;
  });
}

void checkOptions(const CsvOptions& options) {
  if (options.delimiter && std::string_view("\"\r\n").find(*options.delimiter) != std::string_view::npos)
    fail("the delimiter cannot be {:?}", *options.delimiter);
  if (options.decimalMark && options.decimalMark != '.' && options.decimalMark != ',')
    fail("decimalMark is '.' or ',', not {:?}", *options.decimalMark);
  if (options.headerRow && (*options.headerRow < 1 || *options.headerRow > INT32_MAX))
    fail("headerRow is counted from 1, so it cannot be {}", *options.headerRow);
}

}  // namespace

Sheet readSheet(std::string_view text, const CsvOptions& options) {
  checkOptions(options);
  Sheet sheet;
  sheet.decimalMark = options.decimalMark;
  sheet.delimiter = options.delimiter ? *options.delimiter : findDelimiter(text);
  sheet.grid = split(text, sheet.delimiter);
  if (sheet.grid.rows.empty()) fail("it is empty");
  if (options.headerRow || options.columnNames.empty()) {
    sheet.headerRow = options.headerRow ? *options.headerRow : findHeader(sample(text, sheet.delimiter));
    takeHeader(sheet);
  }
  if (!options.columnNames.empty()) sheet.names = options.columnNames;

  if (sheet.grid.rows.empty()) fail("it has no row below its header, in row {}", sheet.headerRow);
  for (const Row& row : sheet.grid.rows) {
    if (row.width <= sheet.names.size()) continue;
    fail("row {}, column {}: {} lies beyond the {} named columns; a cell that holds a {:?} must be in quotes",
         row.number, row.width, shown(sheet.grid.cell(row, row.width - 1)), sheet.names.size(),
         sheet.delimiter);
  }
  return sheet;
}

std::string placeOf(const Sheet& sheet, const Row& row, std::size_t column) {
  return fmt::format("row {}, column {} ({})", row.number, column + 1, shown(sheet.names[column]));
}

}  // namespace dodiff::detail
