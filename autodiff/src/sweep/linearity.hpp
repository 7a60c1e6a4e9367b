// Forward mode transposes the gradient rules, so each must be linear in its gradient. These find one that is
// not.
#pragma once

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The first node that `result` needs, and that takes a value which depends on u along an edge that is `odd`.
const Node* findReader(const Variable* u, const Variable* result, const EdgeFilter& odd);

/// Whether the graph alone shows that a rule's result has a term in which none of its `gradients` is a
/// factor.
bool addsOwnTerm(const Variable* result, const VariableSet& gradients);

}  // namespace dodiff::detail
