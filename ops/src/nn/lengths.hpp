#pragma once

#include <string>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// `lengths` as Int64. They must be one for each sequence of x, and none longer than its steps.
SDVariable checkedLengths(const SDVariable& lengths, const std::string& role, const SDVariable& x,
                          int stepAxis, int batchAxis);

}  // namespace dodiff::detail
