#pragma once

#include <string>

#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff {

/// A graph in Graphviz's language, with name scopes as clusters and the nodes of gradients in another colour.
/// A label shows at most 200 bytes of a name, and clusters nest at most 16 deep.
std::string toDot(const SameDiff& sd);

/// The same for just what the outputs need.
std::string toDot(const SDVariables& outputs);

}  // namespace dodiff
