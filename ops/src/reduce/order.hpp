#pragma once

#include <cmath>

namespace dodiff::detail {

/// The order of sorting, in which NaN is the largest.
inline constexpr auto sortsBefore = [](auto a, auto b) { return a < b || (std::isnan(b) && !std::isnan(a)); };

}  // namespace dodiff::detail
