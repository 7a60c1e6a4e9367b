#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// From each row of `scores`, the element that the row's label names. Errors name `logits`, of the same
/// shape.
SDVariable pickLabeled(const SDVariable& scores, const SDVariable& labels, const SDVariable& logits);

}  // namespace dodiff::detail
