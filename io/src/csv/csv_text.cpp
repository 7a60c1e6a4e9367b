#include "io/csv_text.hpp"

#include <csv.h>

#include "csv/grid.hpp"

namespace dodiff::detail {

std::string textCell(std::string_view text) {
  std::string cell = (trimmed(text).find_first_of("=+-@") == 0 ? "'" : "") + std::string(text);
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
  csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
  return quoted;
}

}  // namespace dodiff::detail
