// How a trial moves a value off a singular point. sweep/chance_zeros.hpp says why.
#pragma once

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// Which row of a stack of a loop's carries is the one that the loop started with. No step made that.
enum class StartRow : std::int8_t { Last = -1, None, First };

/// x, moved a little where `gap`, of its type and shape, is 0; but not in the start row. In a region that has
/// this among its results and the gap among its parameters, it takes the place of x, except in x's own
/// gradient rule.
SDVariable nudged(const SDVariable& x, const SDVariable& gap, StartRow start);

bool isNudge(const Node& node);

/// The elements that a nudge may move: from the first up to the second.
std::pair<std::int64_t, std::int64_t> nudgedRange(const Node& nudge, const Shape& shape);

/// Whether a nudge would move any element of the first so many rows, given its gap's type and data.
bool nudgesAny(const Node& nudge, const TensorType& type, const void* gap, std::int64_t rows = INT64_MAX);

}  // namespace dodiff::detail
