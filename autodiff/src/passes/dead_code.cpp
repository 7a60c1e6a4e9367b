#include <algorithm>
#include <ranges>

#include "passes/passes.hpp"

namespace dodiff::detail {

void dropDeadCode(Program& program) {
  std::vector<bool> needed(program.values.size());
  for (const ValueId id : program.results()) needed[program.rootOf(id)] = true;
  const auto isDead = [&](const Instruction& instruction) {
    return std::ranges::none_of(instruction.outputs, [&](ValueId id) -> bool { return needed[id]; });
  };
  for (const Instruction& instruction : std::views::reverse(program.instructions)) {
    if (isDead(instruction)) continue;
    for (const ValueId id : instruction.inputs) needed[program.rootOf(id)] = true;
  }
  std::erase_if(program.instructions, isDead);
}

}  // namespace dodiff::detail
