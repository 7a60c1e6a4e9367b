#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// The statistics keep the axes that they were taken over, with size 1.
struct Standardized {
  SDVariable y;              // (x - mean) * inverseSpread
  SDVariable inverseSpread;  // 1 / sqrt(variance + epsilon)
  SDVariable mean, variance;
};

/// What the norm layers are made of. It loses nothing to a large mean, and no square overflows. The axes must
/// be one run of neighbours, or two of which one ends with the last axis. Unless `centred`, the mean counts
/// as 0.
Standardized standardize(const SDVariable& x, const Axes& axes, double epsilon, bool centred = true);

}  // namespace dodiff::detail
