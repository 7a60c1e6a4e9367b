#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// Throws if a derivative of the region would miss a way to one of `xs`. That is so if the way leads through
/// the value of a custom gradient, past the inputs that it lists; if x is made inside a body; or if a premise
/// pins it.
void requireNoHiddenInputs(const Region& region, const VariableList& xs);

/// The same for one who has the nodes that carry the region's gradient.
void requireNoHiddenInputs(const Region& region, const VariableList& xs,
                           const std::vector<const Node*>& nodes);

}  // namespace dodiff::detail
