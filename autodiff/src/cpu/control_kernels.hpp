// The calls that run steps with bodies.
#pragma once

#include "cpu/subroutine.hpp"

namespace dodiff::detail {

using Subroutines = std::vector<Subroutine>;

/// Spares the body from copying a carry that only becomes the next value of another.
void findFollowers(ScanStep& scan, Body& body);

Kernel hostCallOf(const BranchStep& branch, const Subroutines& bodies, const std::vector<Edit>& edits);
Kernel hostCallOf(const WhileStep& loop, const Subroutines& bodies);
Kernel hostCallOf(const ScanStep& scan, const Subroutines& bodies, const std::vector<Edit>& edits);
Kernel hostCallOf(const PartsStep& step, const Subroutines& bodies);
Kernel hostCallOf(const TrialStep& trial, const Subroutines& bodies);

}  // namespace dodiff::detail
