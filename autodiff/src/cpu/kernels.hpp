// From a kernel's description to linalg's loops.
#pragma once

#include "cpu/control_kernels.hpp"

namespace dodiff::detail {

/// Gives a kernel that is data the call that runs it, and says what that needs. `bodies` are its step's,
/// compiled.
void addHostCall(Kernel& kernel, const Subroutines& bodies = {});

/// The product, cut into blocks for threads that go on to run the tile program on what they have made.
MatrixProduct productBefore(const ProductSpec& product, const TileSpec& tiles);

/// Makes each step throw on a NaN or an infinity. It has its call already.
void guardAgainstNonFinite(Program& program);

}  // namespace dodiff::detail
