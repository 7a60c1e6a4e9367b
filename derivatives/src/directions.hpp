// Taking a derivative along many directions: in blocks, each of which is one vmap.
#pragma once

#include <functional>
#include <vector>

#include "autodiff/region.hpp"
#include "ops/vectors.hpp"

namespace dodiff::detail {

/// The part of a graph that is differentiated: its one result, in the xs.
struct Differentiated {
  const Variable* y() const { return region.results.front(); }

  Region region;
  VariableList xs;
};

Differentiated functionOf(const SDVariable& y, const SDVariables& xs);

/// `product` of each whole number below the length of `count`, stacked along a first axis. The blocks are
/// as large as suits the arrays that `f` works on.
SDVariables alongDirections(const Differentiated& f, const SDVariable& count,
                            const std::function<SDVariables(const SDVariable& number)>& product);

/// The result of the first way that does not throw. A rule may have one mode and lack the other. If all
/// throw, the error is that of the way at place `telling`.
SDVariables firstThatWorks(Graph& graph, const std::vector<std::function<SDVariables()>>& ways,
                           std::size_t telling);

}  // namespace dodiff::detail
