// Planning memory, for any back end. It first says of each kernel whether it can fail, what it may overwrite
// and how much scratch memory it needs.
#pragma once

#include "program/program.hpp"

namespace dodiff::detail {

Instruction plainCopy(const Program& program, ValueId from, ValueId to);

/// Copies, right after the prologue, each result that is a leaf, or a view of one: an update or the caller
/// may write the leaf.
void copyLeafResults(Program& program);

/// By value: whether it is an update's new value, or becomes one by edits.
std::vector<bool> valuesForVariables(const Program& program);

/// Turns the updates into instructions that write the variables, after every read of them and after every
/// step that can fail. A scatter that such a step needs comes before it, with a step to undo it. Then it
/// gives each of the `overwrites` its leaf for a root.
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
