#pragma once

#include "parts/example_axes.hpp"

namespace dodiff::detail::parts {

/// For a built-in op with no body, and some examples among its arguments, none of them tangled. It also gives
/// the outputs their order. An op of which nothing is known is computed whole, which is always right.
Role roleOfBuiltIn(const Node& node, const Layouts& inputs, Layouts& outputs, std::int64_t examples);

/// Whether it is a random op.
bool drawsNumbers(const Node& node);

/// Whether its result for a sum of these arguments is known to be the sum of its results.
bool isLinearIn(const Node& node, const ArgSet& arguments);

}  // namespace dodiff::detail::parts
