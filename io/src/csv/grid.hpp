// Delimited text, cut into cells by libcsv.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dodiff::detail {

struct Grid {
  /// One that is not blank. The empty cells at its end are dropped.
  struct Row {
    std::uint32_t number;  // as a spreadsheet counts: from 1, blank ones too
    std::uint32_t first;   // among the grid's cells
    std::uint32_t width;
    std::uint32_t delimited;  // its width with those empty cells
  };

  /// Without the spaces around it. Empty beyond the row's end.
  std::string_view cell(const Row& row, std::size_t column) const {
    if (column >= row.width) return {};
    const std::size_t index = row.first + column;
    return std::string_view(text).substr(starts[index], starts[index + 1] - starts[index]);
  }

  std::vector<Row> rows;
  std::vector<std::uint32_t> loneEmptyCells;  // the numbers of the rows that have nothing else
  std::string text;                           // the cells, one after another
  std::vector<std::uint32_t> starts = {0};    // and the end of the last
};

enum class Quotes {
  Text,     // they are characters like any other
  Strict,   // they enclose cells, and are doubled within those
  Lenient,  // the same, but a stray one is text
};

struct Dialect {
  char delimiter;
  Quotes quotes;
};

/// Throws, with the row and column, on quotes that break the dialect's rules, or leave a doubt where rows
/// end.
Grid split(std::string_view text, Dialect dialect);

/// The first rows, whatever is wrong with their quotes.
Grid sample(std::string_view text, Dialect dialect);

/// Without spaces at its ends, no-break ones included.
std::string_view trimmed(std::string_view text);

}  // namespace dodiff::detail
