#pragma once

#include "import/known_values.hpp"

namespace dodiff::detail::interchange {

/// The elements of a node's outputs, when some of its inputs depend on open sizes. None if no rule covers it.
std::vector<Sizes> applyToSizes(const Node& node, const std::vector<Known>& inputs);

}  // namespace dodiff::detail::interchange
