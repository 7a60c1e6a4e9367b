// Writing a few elements of a large array, without copying the rest. Such a step is an edit:
//
//   b = scatterUpdate(a, i, x)      an edit of a
//   c = scatterAdd(b, j, y)         an edit of b
//
// If nothing reads a after b is made, or b after c is, all three share one buffer. That may be a variable's,
// or a loop's state. A loop or a branch is itself an edit of what its bodies only edit.
#pragma once

#include "program/steps.hpp"

namespace dodiff::detail {

/// Finds the edits of a program and of its bodies, and puts each after the other readers of its input where
/// it can. No later change may move a reader past one.
void planEdits(Program& program);

inline std::span<const Edit> editsOf(const Instruction& instruction) {
  return instruction.kernel.step ? instruction.kernel.step->edits : std::span<const Edit>();
}

/// Adds them to a kernel's `inPlace`.
void allowInPlace(std::span<const Edit> edits, std::vector<ArgSet>& inPlace);

/// The root of the input of which this output is an edit, or else `none`.
ValueId editedBy(const Program& program, const Instruction& instruction, ValueId output);

}  // namespace dodiff::detail
