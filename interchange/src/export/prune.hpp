#pragma once

#include "graph_data.hpp"
#include "problems.hpp"

namespace dodiff::detail::interchange {

/// Takes out all that the outputs do not need, and lists what is left that cannot be exported.
void prune(GraphData& graph, Problems& problems);

}  // namespace dodiff::detail::interchange
