// The node that computes derivatives a second time, off a singular point. sweep/chance_zeros.hpp says why.
#pragma once

#include "regions/body.hpp"

namespace dodiff::detail {

struct TrialSpec {
  VariableList nudged;     // each is moved a little where its gap is 0
  SDVariables gaps = {};   // in their types and shapes
  VariableList held = {};  // all else that the results are computed from
  VariableList results = {};
};

/// Returns the results, but with NaN for each finite element that is not finite in the trial. There is a
/// trial only in a run where some gap is 0. One that fails, as a factorisation may, shows nothing.
SDVariables addTrial(const TrialSpec& spec);

}  // namespace dodiff::detail
