// How the losses of elements, rows or sequences become one.
#pragma once

#include "dodiff/ops/loss.hpp"

namespace dodiff::detail {

/// x over a divisor, or 0 with no gradient where that is 0.
SDVariable overNonzero(const SDVariable& x, const SDVariable& divisor);

void checkWeights(const SDVariable& given, const SDVariable& losses);

/// If the Bool `counted` is given, the losses are 0 where it is false, and a mean leaves those out.
SDVariable reducedLosses(const SDVariable& losses, const LossAttrs& attrs, const SDVariable& counted = {});

}  // namespace dodiff::detail
