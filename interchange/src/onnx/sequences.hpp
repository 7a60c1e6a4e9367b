#pragma once

#include "graph_data.hpp"

namespace dodiff::detail::interchange {

/// The operator that takes a sequence's element straight from the array that was split. Its inputs are those
/// of SplitToSequence, and the element's place.
inline constexpr std::string_view pieceOfSplit = "SequenceAt of SplitToSequence";

/// dodiff has no sequences. PyTorch writes `split` and `chunk` as one that only SequenceAt reads, so this
/// replaces each of those.
void removeSequences(GraphData& graph);

}  // namespace dodiff::detail::interchange
