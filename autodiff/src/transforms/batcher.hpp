#pragma once

#include <unordered_map>

#include "autodiff/batching.hpp"
#include "autodiff/region.hpp"

namespace dodiff::detail {

using Images = std::unordered_map<const Variable*, Image>;

/// The results for all entries at once, given what stands for their parameters. `entries` is a `like` of one
/// axis, as long as the batch. Variables from before the graph had `firstInside` are the same for all
/// entries.
std::vector<Image> batchedResults(const VariableList& results, Images parameters, const SDVariable& entries,
                                  std::size_t firstInside = 0);

}  // namespace dodiff::detail
