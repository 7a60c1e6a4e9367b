// An op that has a body names its variables by their places in the graph.
#pragma once

#include <string>

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// A list of variables as an attribute, and back. `anchor` is any variable of their graph.
Attribute variablesAttribute(const VariableList& variables);
VariableList variablesAttribute(const Attributes& attributes, const std::string& name,
                                const SDVariable& anchor);

}  // namespace dodiff::detail
