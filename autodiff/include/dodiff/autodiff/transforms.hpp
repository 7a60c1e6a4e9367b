// Functions that make a new part of a graph from one that exists.
#pragma once

#include <source_location>
#include <utility>
#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

/// `outputs`, computed with each pair's second variable in place of its first. The originals stay as they
/// are.
///
/// All pairs apply at once, so `{{a, b}, {b, a}}` swaps and `{{w, w - step}}` does not loop. The second has
/// the first's type and rank, and each size that the first fixes. A random op draws in the copy what it draws
/// in the original.
SDVariables substitute(const SDVariables& outputs,
                       const std::vector<std::pair<SDVariable, SDVariable>>& pairs,
                       std::source_location location = std::source_location::current());

}  // namespace dodiff
