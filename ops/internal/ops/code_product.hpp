#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// UInt8 [..., rows, depth] times Int8 [depth, columns], in Int32. The sums are exact, and wrap.
SDVariable codeProduct(const SDVariable& a, const SDVariable& b);

}  // namespace dodiff::detail
