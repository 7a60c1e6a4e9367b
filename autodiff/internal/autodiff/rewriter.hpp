// Copying a part of a graph with some variables in place of others.
#pragma once

#include <unordered_map>

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// For each variable, what takes its place. One that takes its own is kept, whatever it reads.
using Replacements = std::unordered_map<const Variable*, const Variable*>;

/// The results, computed from the replacements. Only the nodes that depend on one are copied, in the bodies
/// of branches, loops and custom gradients too. A replacement is taken as it is, even if it reads a replaced
/// variable. Adds nodes, so call it in a Transaction.
VariableList rewrite(const VariableList& results, Replacements replacements);

}  // namespace dodiff::detail
