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

/// Tells whether a nudge would move any element of the first so many rows, given its gap's data.
class GapSearch {
 public:
  GapSearch(const Node& nudge, const TensorType& gap);

  bool operator()(const void* gap, std::int64_t rows = INT64_MAX) const;

 private:
  std::pair<std::int64_t, std::int64_t> range_;
  std::int64_t rows_, rowSize_;
  bool (*hasZero_)(const void* data, std::int64_t begin, std::int64_t end);
};

}  // namespace dodiff::detail
