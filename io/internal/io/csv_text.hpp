#pragma once

#include <string>
#include <string_view>

namespace dodiff::detail {

/// A cell that reads as this text. What a spreadsheet would take for a formula gets an apostrophe first.
std::string textCell(std::string_view text);

}  // namespace dodiff::detail
