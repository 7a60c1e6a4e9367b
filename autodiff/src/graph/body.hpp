// The regions that nodes hold: what they take from outside, and how attributes name them.
#pragma once

#include <functional>
#include <vector>

#include "autodiff/built_in_op.hpp"
#include "autodiff/listed_variables.hpp"
#include "autodiff/region.hpp"

namespace dodiff::detail {

/// A node's argument, and the variable that stands for it in the node's body. For a variable that the body
/// takes from outside, the two start out the same.
struct Passed {
  const Variable* parameter;
  SDVariable argument;
};
using PassedList = std::vector<Passed>;

VariableList parametersOf(const PassedList& passed);
SDVariables argumentsOf(const PassedList& passed);
SDVariables handlesOf(const VariableList& variables);

/// Joins lists.
template <class List, class... More>
List joined(List first, const More&... more) {
  (first.insert(first.end(), more.begin(), more.end()), ...);
  return first;
}

/// The variables at which a walk back from the results ends: those outside, and leaves.
VariableList frontierOf(const VariableList& results, const std::function<bool(const Variable*)>& isOutside,
                        const EdgeFilter& follows);

/// A body also takes what gives only its shape: a gradient of the region may read its value.
inline bool everyEdge(const Node& /*node*/, std::size_t /*argument*/) { return true; }

/// The parameters that the results lead back to; by default, those whose values they need.
VariableSet parametersRead(const Region& region, const EdgeFilter& follows = readsValue);

/// What the results need beside the region's parameters and its own constants: the other leaves, and the
/// variables that were made before the graph had `firstInside` of them.
PassedList capturedBy(const Region& region, std::size_t firstInside = 0);

/// Throws unless the predicate is a Bool scalar.
void checkPredicate(const Input& predicate);

/// Throws unless a loop's body returns a state like the one that it takes.
void checkCarried(const VariableList& returned, std::span<const TensorType> returnedTypes,
                  std::span<const TensorType> taken);

}  // namespace dodiff::detail
