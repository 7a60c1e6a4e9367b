// The node that computes derivatives a second time, off a singular point. sweep/chance_zeros.hpp says why.
#pragma once

#include "graph/body.hpp"

namespace dodiff::detail {

/// Returns the results, but with NaN for each finite element that is not finite in the trial. That computes
/// them from the `held` variables, with each of the nudges in place of its argument. There is a trial only in
/// a run where a nudge would move something. One that fails on its values, as a factorisation may, shows
/// nothing.
SDVariables addTrial(const VariableList& results, const VariableList& nudges, const VariableList& held);

/// Puts NaN in the result for each of its finite parts that is not finite in the trial.
void spoil(const TensorType& type, const void* tried, void* result);

}  // namespace dodiff::detail
