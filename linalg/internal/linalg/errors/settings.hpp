// Checks of the numbers that users set.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

inline void requireFinite(std::string_view setting, double value) {
  if (!std::isfinite(value)) fail("{} must be finite, not {}", setting, value);
}

inline void requireNonNegative(std::string_view setting, double value) {
  if (!std::isfinite(value) || value < 0) fail("{} must be finite and at least 0, not {}", setting, value);
}

inline void requireBelowOne(std::string_view setting, double value) {
  if (std::isnan(value) || value < 0 || value >= 1)
    fail("{} must be at least 0 and below 1, not {}", setting, value);
}

inline void requireAtLeast(std::string_view setting, std::int64_t value, std::int64_t least) {
  if (value < least) fail("{} must be at least {}, not {}", setting, least, value);
}

}  // namespace dodiff::detail
