// Running ops' own forward kernels in a program: for the reference evaluator, and to fold constants.
#pragma once

#include "program/program.hpp"

namespace dodiff::detail {

NDArray readOnlyView(const Value& value);

/// Makes the instruction's outputs constants. Its inputs must have arrays.
void runForward(Program& program, const Instruction& instruction);

/// Drops the instructions that `run` turns into constants. Frees each array after its last use.
void runSome(Program& program, const std::function<bool(const Instruction&)>& run);

}  // namespace dodiff::detail
