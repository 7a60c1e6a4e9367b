#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// As scatterAdd, but each element keeps the largest that it is given. In a tie, x has no gradient.
SDVariable scatterMax(const SDVariable& x, const SDVariable& indices, const SDVariable& updates, int axis);

}  // namespace dodiff::detail
