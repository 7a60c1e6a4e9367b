// Reading back how a variable was made, to find several nodes that one operator stands for.
#pragma once

#include "dodiff/dodiff.hpp"

#include "autodiff/graph.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {

/// The built-in op of this name, if x is its first output, or else null. It looks past nodes that only pass
/// a value on.
inline const DifferentialFunction* madeBy(SDVariable x, std::string_view opName) {
  for (const Node* node = Access::variable(x).creator; node != nullptr && node->traits.builtIn;
       node = Access::variable(x = node->op->arg()).creator) {
    const std::string_view name = node->op->opName();
    if (name == opName) return x.isSame(node->op->outputVariable()) ? node->op.get() : nullptr;
    if (name != "identity" && (name != "cast" || node->op->arg().dataType() != x.dataType())) break;
  }
  return nullptr;
}

}  // namespace dodiff::detail::interchange
