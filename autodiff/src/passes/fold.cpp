// Constant folding: in x * sqrt(2), the root is taken once, when the plan is made.

#include <algorithm>

#include "passes/passes.hpp"
#include "passes/run_forward.hpp"

namespace dodiff::detail {

namespace {

using Source = Value::Source;

bool isFoldable(const Program& program, const Instruction& instruction) {
  constexpr std::int64_t smallConstant = 4096;
  std::int64_t allowed = smallConstant;
  for (const ValueId id : instruction.inputs) {
    const Value& input = program.values[id];
    if (input.source == Source::ShapeOnly) continue;
    if (input.source != Source::Constant) return false;
    allowed += input.type.shape.elementCount();
  }
  const auto isSmall = [&](ValueId id) { return program.values[id].type.shape.elementCount() <= allowed; };
  return instruction.node->traits.pure && std::ranges::all_of(instruction.outputs, isSmall);
}

}  // namespace

void foldConstants(Program& program) {
  runSome(program, [&](const Instruction& instruction) {
    if (!isFoldable(program, instruction)) return false;
    try {
      runForward(program, instruction);
      return true;
    } catch (const Error&) {
      return false;  // it fails if it is run, which in a branch it may never be
    }
  });
}

}  // namespace dodiff::detail
