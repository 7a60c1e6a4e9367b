// Forward mode makes of a loop another, which carries tangents beside the same values. Where the values are
// needed too, that one gives them, and what reads them moves after it:
//
//   x = loop(a)                    t = seed(b)
//   y = x * x                      x, dx = loop(a, t)
//   t = seed(b)                    y = x * x
//   _, dx = loop(a, t)

#include <algorithm>

#include "passes/passes.hpp"

namespace dodiff::detail {
namespace {

/// Whether the later instruction gives all that is read of the earlier one, in its first so many outputs.
bool covers(const Program& program, const Instruction& late, const Instruction& early, std::size_t shared) {
  const auto isGiven = [&](ValueId id) {
    return program.values[id].source == Value::Source::ShapeOnly || std::ranges::count(late.inputs, id) != 0;
  };
  if (shared == 0 || !std::ranges::all_of(early.inputs, isGiven)) return false;
  const std::vector<std::size_t> readers = program.readerCounts();
  return std::ranges::all_of(std::span(early.outputs).subspan(shared),
                             [&](ValueId id) { return readers[id] == 0; }) &&
         std::ranges::all_of(std::span(late.outputs).first(shared),
                             [&](ValueId id) { return readers[id] == 0; });
}

/// The earlier one is left with outputs that nothing reads.
void merge(Program& program, std::size_t early, std::size_t late) {
  std::vector<Instruction>& all = program.instructions;
  const std::size_t shared =
      all[late].node->traits.outputsSharedWith(*all[late].node->op, *all[early].node->op);
  if (!covers(program, all[late], all[early], shared)) return;

  std::vector<bool> mustWait(program.values.size());
  for (const ValueId id : all[early].outputs) mustWait[id] = true;
  for (std::size_t i = early + 1; i <= late; ++i) {
    const bool waits = std::ranges::any_of(all[i].inputs, [&](ValueId id) -> bool { return mustWait[id]; });
    if (waits && i == late) return;  // the tangent depends on the loop's result
    for (const ValueId id : all[i].outputs) mustWait[id] = waits;
  }

  std::swap_ranges(all[early].outputs.begin(), all[early].outputs.begin() + shared,
                   all[late].outputs.begin());
  std::vector<Instruction> waiting;
  std::size_t next = early + 1;
  for (std::size_t i = early + 1; i <= late; ++i) {
    if (i != late && mustWait[all[i].outputs[0]]) {
      waiting.push_back(std::move(all[i]));
    } else {
      std::swap(all[next++], all[i]);
    }
  }
  for (Instruction& instruction : waiting) all[next++] = std::move(instruction);
}

}  // namespace

void mergeLoops(Program& program) {
  // Each try goes through the whole program, so a long one gets only so many.
  const std::size_t mostTries = 16 + (1 << 22) / (program.instructions.size() + 1);
  std::size_t tries = 0;
  for (std::size_t late = 0; late < program.instructions.size() && tries < mostTries; ++late) {
    const Node& node = *program.instructions[late].node;
    if (node.traits.outputsSharedWith == nullptr || node.origin == nullptr) continue;
    ++tries;
    const std::size_t early = std::ranges::find(program.instructions, node.origin, &Instruction::node) -
                              program.instructions.begin();
    if (early < late) merge(program, early, late);
  }
  if (tries != 0) dropDeadCode(program);
}

}  // namespace dodiff::detail
