#pragma once

#include "regions/body.hpp"

namespace dodiff::detail {

/// Adds a node that computes `results` with the arguments in place of the parameters, and returns its
/// outputs.
SDVariables addCall(const PassedList& passed, const VariableList& results);

/// The variables where the predicate is true. Elsewhere zeros, and they are not computed from `outside`.
SDVariables onlyIf(const SDVariable& predicate, const VariableList& variables, const PassedList& outside);

}  // namespace dodiff::detail
