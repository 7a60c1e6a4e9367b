#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dodiff/io/csv.hpp"

#include "csv/grid.hpp"

namespace dodiff::detail {

/// The table in a file.
struct Sheet {
  std::filesystem::path path;
  Grid grid;  // the rows of data alone
  std::vector<std::string> names;
  std::uint32_t headerRow = 0;  // none for names that were given
  char delimiter = ',';
  std::optional<char> decimalMark;
  /// By column, why its texts are not known: they depend on whether quotation marks enclose cells.
  std::map<std::size_t, std::string> doubts;
};

/// Finds the header.
Sheet readSheet(std::string_view text, Dialect dialect, const CsvOptions& options);

/// Such as `row 7, column 2 ("width")`.
std::string placeOf(const Sheet& sheet, const Grid::Row& row, std::size_t column);

}  // namespace dodiff::detail
