// Forward mode transposes the gradient rules, so each must be linear in its gradient. These find one that is
// not.
#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The first node that the results need, and that takes along an `odd` edge a value which depends on one of
/// `sources`. Those are in the order that they were made.
const Node* findReader(const VariableList& sources, const VariableList& results, const EdgeFilter& odd);

/// Whether the graph alone shows that a rule's result has a term in which none of its `gradients` is a
/// factor.
bool addsOwnTerm(const Variable* result, const VariableSet& gradients);

}  // namespace dodiff::detail
