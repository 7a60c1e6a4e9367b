#pragma once

#include <span>

#include "optimizers/slope.hpp"

namespace dodiff::detail {

/// As the fields of MinimizeOptions.
void clipByValue(std::span<Slope> slopes, double limit);
void clipByNorm(std::span<Slope> slopes, double limit);

}  // namespace dodiff::detail
