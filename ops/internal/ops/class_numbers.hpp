#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// The integer `labels`, each of which must turn out to be at least 0 and less than the last size of
/// `classes`. If `classes` has more than one axis, there must be a label for each of its rows. Where the Bool
/// `excused`, in the labels' shape, is true, a label that is out of range gives 0 instead of an error.
SDVariable classNumbers(const SDVariable& labels, const SDVariable& classes, const SDVariable& excused = {});

}  // namespace dodiff::detail
