// The calls that run steps with bodies.
#pragma once

#include "cpu/subroutine.hpp"

namespace dodiff::detail {

using Subroutines = std::vector<Subroutine>;

Kernel hostCallOf(const BranchStep& branch, const Subroutines& bodies);
Kernel hostCallOf(const WhileStep& loop, const Subroutines& bodies);
Kernel hostCallOf(const ScanStep& scan, const Subroutines& bodies);
Kernel hostCallOf(const TrialStep& trial, const Subroutines& bodies);

}  // namespace dodiff::detail
