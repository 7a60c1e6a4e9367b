#include "csv/tabs.hpp"

#include <algorithm>

#include "linalg/errors/fail.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

using Row = Grid::Row;

constexpr std::string_view advice =
    "set quoted to true for a spreadsheet's file, or to false for plain TSV, in which quotes are text";

template <class Read>
auto unlessRefused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool opensWithQuote(std::string_view cell) { return cell.starts_with('"'); }

/// As R's does.
bool quotesEveryName(const Sheet& plain) {
  return plain.headerRow != 0 && std::ranges::any_of(plain.names, opensWithQuote) &&
         std::ranges::all_of(plain.names,
                             [](const std::string& name) { return name.empty() || opensWithQuote(name); });
}

/// A cell with tabs and line breaks is more likely some rows of a plain file that has a ragged one.
Sheet withoutSwallowedRows(Sheet quoted) {
  for (const Row& row : quoted.grid.rows) {
    for (std::size_t column = 0; column < row.width; ++column) {
      const std::string_view cell = quoted.grid.cell(row, column);
      if (cell.find('\t') != std::string_view::npos && cell.find_first_of("\r\n") != std::string_view::npos)
        fail("{}: its quotes enclose what looks like several rows; {}", placeOf(quoted, row, column), advice);
    }
  }
  return quoted;
}

void requireSameRows(const Sheet& quoted, const Sheet& plain) {
  if (quoted.names != plain.names) fail("its header reads in two ways; {}", advice);
  const auto isAlike = [](const Row& a, const Row& b) {
    return a.number == b.number && a.delimited == b.delimited;
  };
  if (!std::ranges::equal(quoted.grid.rows, plain.grid.rows, isAlike)) {
    fail("it has {} rows if quotes enclose cells, and {} if they do not; {}", quoted.grid.rows.size(),
         plain.grid.rows.size(), advice);
  }
}

void noteDoubts(Sheet& quoted, const Sheet& plain) {
  for (std::size_t i = 0; i < plain.grid.rows.size(); ++i) {
    const Row& row = plain.grid.rows[i];
    for (std::size_t column = 0; column < row.width; ++column) {
      const std::string_view cell = plain.grid.cell(row, column);
      if (cell == quoted.grid.cell(quoted.grid.rows[i], column) || quoted.doubts.contains(column)) continue;
      quoted.doubts[column] = fmt::format("{}: the quotes of {} may enclose it, or be part of it; {}",
                                          placeOf(plain, row, column), shown(cell), advice);
    }
  }
}

}  // namespace

Sheet readEitherTsv(std::string_view text, const CsvOptions& options) {
  const auto readPlain = [&] { return readSheet(text, {'\t', Quotes::Text}, options); };
  const auto readQuoted = [&] { return readSheet(text, {'\t', Quotes::Lenient}, options); };
  if (text.find('"') == std::string_view::npos) return readPlain();
  std::optional<Sheet> plain = unlessRefused(readPlain);
  if (!plain) return withoutSwallowedRows(readQuoted());
  if (quotesEveryName(*plain)) return readQuoted();
  std::optional<Sheet> quoted =
      unlessRefused([&] { return readSheet(text, {'\t', Quotes::Strict}, options); });
  if (!quoted) return std::move(*plain);
  requireSameRows(*quoted, *plain);
  noteDoubts(*quoted, *plain);
  return std::move(*quoted);
}

}  // namespace dodiff::detail
