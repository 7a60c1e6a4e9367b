#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// chain(g, sign(x)), for a floating x.
SDVariable timesSign(const SDVariable& g, const SDVariable& x);

}  // namespace dodiff::detail
