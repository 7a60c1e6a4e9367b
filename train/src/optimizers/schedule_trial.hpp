// What can be learnt of a schedule by calling it apart from any step. These leave the graph as it was.
#pragma once

#include <cstdint>

#include "dodiff/train/schedules.hpp"

namespace dodiff::detail {

class Graph;

/// The schedule's share at `step`, checked.
SDVariable shareOf(const Schedule& schedule, const SDVariable& step);

/// A hash of its formula.
std::uint64_t fingerprintOf(const Schedule& schedule, Graph& graph);

/// Whether it has ended: its share is 0 after so many steps, and at ever later ones. Of one that reads
/// variables, that cannot be known.
bool isSpent(const Schedule& schedule, Graph& graph, std::int64_t steps);

}  // namespace dodiff::detail
