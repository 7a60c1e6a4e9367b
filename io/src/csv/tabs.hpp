// Text with tabs comes in two kinds. Plain TSV has no quoting, and spreadsheets write that of CSV.
#pragma once

#include "csv/sheet.hpp"

namespace dodiff::detail {

/// Reads it as the kind that fits. If both do, it throws if their rows differ, and else notes the columns
/// whose texts do.
Sheet readEitherTsv(std::string_view text, const CsvOptions& options);

}  // namespace dodiff::detail
