// Working out from a file's first rows how its table is laid out.
#pragma once

#include <optional>

#include "csv/grid.hpp"

namespace dodiff::detail {

/// The one that cuts the most rows into equally many cells. A comma loses ties, since it is also a decimal
/// mark. None for a single column.
std::optional<char> findDelimiter(std::string_view text, std::optional<bool> quoted);

/// The number of the first row that is as full as most are; pandas leaves the cell above its index empty.
/// Throws if that row looks like data.
std::uint32_t findHeader(std::string_view text, Dialect dialect);

/// R writes no cell at all above its index. Between commas, that could as well be a decimal comma.
inline bool lacksIndex(const Grid::Row& header, const Grid::Row& first, char delimiter) {
  return delimiter == '\t' && first.number == header.number + 1 && first.width == header.delimited + 1;
}

}  // namespace dodiff::detail
