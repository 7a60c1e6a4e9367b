// The passes that follow folding, in the order that they run.
#pragma once

#include <cstddef>
#include <vector>

#include "planner/program.hpp"

namespace dodiff::detail {

/// Gives each instruction its kernel, and drops those that turn out to be views.
void prepareKernels(Program& program);

/// Copies first each result that is a leaf, or a view of one: an update or the caller may write the leaf.
void copyLeafResults(Program& program);

/// Makes each step throw on a NaN or an infinity.
void guardAgainstNonFinite(Program& program);

/// Turns the updates into instructions that write the variables, after every read of them and after every
/// step that can fail.
void scheduleUpdates(Program& program);

/// Where the Computed values lie, and the kernels' scratch memory.
struct Storage {
  std::vector<std::size_t> offsets;         // by ValueId, for roots
  std::vector<std::size_t> scratchOffsets;  // by instruction
  std::size_t arenaBytes = 0;
};

/// Lets values share memory whose lives do not overlap, and kernels run in place where they can.
Storage assignStorage(const Program& program);

/// Whether the kernel may write its first output over `root`: it does read it, and only where it allows that.
bool mayOverwrite(const Program& program, const Instruction& instruction, ValueId root);

}  // namespace dodiff::detail
