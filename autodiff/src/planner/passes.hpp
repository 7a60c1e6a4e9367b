// The passes that follow folding, in the order that they run.
#pragma once

#include <cstddef>
#include <vector>

#include "planner/program.hpp"

namespace dodiff::detail {

/// Folds, and then runs those of the passes below that the program allows, as far as scheduleUpdates.
void runPasses(Program& program);

/// Gives each instruction its kernel, and drops those that turn out to be views.
void prepareKernels(Program& program);

/// Makes an instruction that computes what an earlier one does a view of that one's outputs.
void mergeEqual(Program& program);

/// Lets tile programs and products read what a copy reads, instead of the copy.
void readThroughCopies(Program& program);

/// Drops the instructions that no result needs.
void dropDeadCode(Program& program);

/// Joins connected tile programs.
void fuseTiles(Program& program);

/// Gives a loop's body a prologue, which lays out the right factors that do not change as products need them.
void packInvariantFactors(Program& program);

/// Joins a product and the tile program that is first to read it.
void attachEpilogues(Program& program);

/// Turns the kernels' descriptions into functions.
void completeKernels(Program& program);

/// Copies, right after the prologue, each result that is a leaf, or a view of one: an update or the caller
/// may write the leaf.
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
  std::size_t liveBytes = 0;
};

/// Lets values share memory whose lives do not overlap, and kernels run in place where they can.
Storage assignStorage(const Program& program);

/// Whether an output may be written over `root`: the kernel does read it, and only where it allows that.
bool mayOverwrite(const Program& program, const Instruction& instruction, std::size_t output, ValueId root);

}  // namespace dodiff::detail
