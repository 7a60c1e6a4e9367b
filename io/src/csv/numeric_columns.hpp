#pragma once

#include "csv/sheet.hpp"

namespace dodiff::detail {

NDArray readNumbers(const Sheet& sheet, const std::vector<std::size_t>& columns,
                    const NumberOptions& options);

}  // namespace dodiff::detail
