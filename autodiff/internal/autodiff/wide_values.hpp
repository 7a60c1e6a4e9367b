#pragma once

#include <unordered_map>

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The results by the reference evaluator, with every single-precision value in double precision. `values`
/// are for placeholders, and for any other leaves that are to have another value than their own. The graph
/// must be locked.
std::vector<NDArray> evaluateWide(const VariableList& results,
                                  const std::unordered_map<const Variable*, NDArray>& values, bool training);

}  // namespace dodiff::detail
