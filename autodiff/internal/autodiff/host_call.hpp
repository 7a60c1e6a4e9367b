#pragma once

#include "autodiff/kernel.hpp"

namespace dodiff::detail {

/// Gives a kernel that is data the call that runs it on the CPU, and says what that needs. It has no bodies.
void addHostCall(Kernel& kernel);

}  // namespace dodiff::detail
