#pragma once

#include <unordered_map>

#include "autodiff/batching.hpp"
#include "regions/region_op.hpp"

namespace dodiff::detail {

using Images = std::unordered_map<const Variable*, Image>;

/// The results for all entries at once, given what stands for the parameters that are not shared. `entries`
/// is a `like` of one axis, as long as the batch. Variables from before the graph had `firstInside` are the
/// same for all entries.
std::vector<Image> batchedResults(Region region, Images parameters, const SDVariable& entries,
                                  std::size_t firstInside = 0);

/// Whether a node differs by entry if this argument does. The gradient of one with a body may read what its
/// value does not.
inline bool takesValue(const Node& node, std::size_t argument) {
  return readsValue(node, argument) || node.traits.holdsRegion || node.traits.isCustomGradient();
}

/// The outputs of one loop, branch or trial over all entries. None if the entries may not all take the same
/// way.
std::vector<Image> batchedRegion(const Node& node, const std::vector<Image>& arguments,
                                 const SDVariable& entries);

}  // namespace dodiff::detail
