#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// `average` moved by `share` of the way to `value`. A subnormal result is 0: the average of zeros would
/// else stick at the least subnormal numbers, on which processors are slow.
SDVariable movingAverage(const SDVariable& average, const SDVariable& value, double share);

}  // namespace dodiff::detail
