#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// For each of a list of indices into an axis of `like`, the last place in the list that names the same row.
/// So [5, 2, 5, -1] into 6 rows gives [3, 1, 3, 3], as Int64.
SDVariable lastPlaces(const SDVariable& indices, const SDVariable& like, int axis);

}  // namespace dodiff::detail
