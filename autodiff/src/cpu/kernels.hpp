// From a kernel's description to linalg's loops.
#pragma once

#include "autodiff/host_call.hpp"
#include "cpu/control_kernels.hpp"

namespace dodiff::detail {

/// As in host_call.hpp, for a step with these compiled bodies.
void addHostCall(Kernel& kernel, const Subroutines& bodies);

/// Makes each step throw on a NaN or an infinity. It has its call already.
void guardAgainstNonFinite(Program& program);

}  // namespace dodiff::detail
