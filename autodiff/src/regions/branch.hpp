#pragma once

#include "regions/body.hpp"

namespace dodiff::detail {

/// Adds a node that computes `results` with the arguments in place of the parameters, and returns its
/// outputs.
SDVariables addCall(const PassedList& passed, const VariableList& results);

}  // namespace dodiff::detail
