#include "csv/layout.hpp"

#include <algorithm>
#include <map>

#include "csv/numerals.hpp"
#include "linalg/errors/fail.hpp"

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

bool isNumber(std::string_view cell) { return readingOf(cell) != Reading::NoNumber; }

std::size_t numericCells(const Grid& grid, const Row& row) { return countCells(grid, row, isNumber); }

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

/// Such as "39,77516,low" above "50,83311,high".
bool looksLikeData(const Grid& grid, const Row& row, const Row& next) {
  const auto isFraction = [](std::string_view cell) { return readingOf(cell) > Reading::Either; };
  const std::size_t numbers = numericCells(grid, row);
  if (numbers == 0) return false;
  if (numbers == filledCells(grid, row) || countCells(grid, row, isFraction) != 0) return true;
  for (std::size_t column = 0; column < row.width; ++column) {
    if (isNumber(grid.cell(row, column)) != isNumber(grid.cell(next, column))) return false;
  }
  return true;
}

}  // namespace

std::optional<char> findDelimiter(std::string_view text, std::optional<bool> quoted) {
  const Quotes quotes = quoted.value_or(true) ? Quotes::Lenient : Quotes::Text;
  std::optional<char> best;
  double bestShare = 0;
  for (const Dialect candidate : {Dialect{'\t', quoted.value_or(false) ? Quotes::Lenient : Quotes::Text},
                                  {'\t', quotes},
                                  {';', quotes},
                                  {'|', quotes},
                                  {',', quotes}}) {
    const Grid grid = sample(text, candidate);
    const Usual width = usual(grid, [](const Row& row) { return row.delimited > 1 ? row.delimited : 0; });
    if (width.value == 0) continue;
    const double share = static_cast<double>(width.rows) / static_cast<double>(grid.rows.size());
    if (share <= bestShare) continue;
    best = candidate.delimiter;
    bestShare = share;
  }
  return best;
}

std::uint32_t findHeader(std::string_view text, Dialect dialect) {
  const Grid grid = sample(text, dialect);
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

  if (!looksLikeData(grid, *header, header + 1 == grid.rows.end() ? *header : header[1]))
    return header->number;
  if (header != grid.rows.begin() && lacksIndex(header[-1], *header, dialect.delimiter))
    return header[-1].number;
  fail(
      "row {} looks like its header, but has numbers; set headerRow, or columnNames if there is none, or "
      "delimiter if it was cut wrongly",
      header->number);
}

}  // namespace dodiff::detail
