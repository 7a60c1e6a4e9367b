// From a kernel's description to linalg's loops.
#pragma once

#include "autodiff/host_call.hpp"
#include "cpu/control_kernels.hpp"
#include "linalg/tiles/tile_layout.hpp"

namespace dodiff::detail {

/// As in host_call.hpp, for a step with these compiled bodies. The writer may be null.
void addHostCall(Kernel& kernel, const Subroutines& bodies, LoopWriter* writer);

/// The same for a step with no bodies, whose inputs and outputs it may put in another order.
void addHostCall(Instruction& instruction, LoopWriter& writer);

/// Makes each step throw on a NaN or an infinity. It has its call already.
void guardAgainstNonFinite(Program& program);

/// For each output, the inputs that it may be written over.
std::vector<ArgSet> inPlaceOf(const TileLayout& layout);

}  // namespace dodiff::detail
