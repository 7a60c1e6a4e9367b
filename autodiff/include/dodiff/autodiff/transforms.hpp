// Functions that make a new part of a graph from one that exists.
#pragma once

#include <functional>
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

/// Along which axes vmap finds its entries, and stacks its results.
struct VmapAttrs {
  std::vector<int> inAxes = {};  // one for each argument; by default the first of each
  int outAxis = 0;
};

/// f on each entry of the arguments, as whole-array ops. f is called once, now, on symbolic entries, which
/// lack the axis that is mapped over. What it takes from outside is the same for all entries. Each entry
/// draws its own random numbers, and takes its own branches.
SDVariables vmap(const SDVariables& arguments, const std::function<SDVariables(const SDVariables&)>& f,
                 const VmapAttrs& attrs = {},
                 std::source_location location = std::source_location::current());

/// f's results. Their gradient computes what is inside again, in place of keeping it, and draws the same
/// random numbers. f is called once, now, and may use any variable from outside.
SDVariables rematerialize(const std::function<SDVariables()>& f,
                          std::source_location location = std::source_location::current());

}  // namespace dodiff
