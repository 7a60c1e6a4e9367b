#pragma once

#include <functional>

#include "train/ranks.hpp"

namespace dodiff::detail {

/// Each rank's arrays.
std::vector<Arrays> gatherArrays(Ranks& ranks, const Meeting& meeting, const Arrays& own);

/// Runs `body` on each rank. If it throws on any, all throw the same Error.
void together(const Cluster& cluster, const std::function<void()>& body);

}  // namespace dodiff::detail
