#include <algorithm>
#include <iterator>
#include <ranges>

#include "linalg/array/array_access.hpp"
#include "memory/memory.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

using Source = Value::Source;

Instruction copy(const Program& program, ValueId from, ValueId to) {
  const auto& [dataType, shape] = program.values[from].type;
  return {nullptr, {from}, {to}, {.step = stepOf(MoveStep{byteCount(shape, dataType)})}};
}

/// Moves the steps that make new values for variables to the end, with all that follows from them, but for
/// what a step that can fail needs. Returns how many are left in front.
std::size_t updateLast(Program& program) {
  std::vector<bool> urgent(program.values.size());
  std::vector<bool> late(program.values.size());
  const auto anyOf = [&](const ValueList& ids, const std::vector<bool>& set) {
    return std::ranges::any_of(ids, [&](ValueId id) -> bool { return set[program.rootOf(id)]; });
  };
  const auto isUrgent = [&](const Instruction& instruction) {
    return instruction.kernel.canFail || anyOf(instruction.outputs, urgent);
  };
  for (const Instruction& instruction : std::views::reverse(program.instructions)) {
    if (!isUrgent(instruction)) continue;
    for (const ValueId id : instruction.inputs) urgent[program.rootOf(id)] = true;
  }
  for (const Program::Assignment& update : program.updates) late[program.rootOf(update.value)] = true;

  std::vector<Instruction> front;
  std::vector<Instruction> back;
  for (Instruction& instruction : program.instructions) {
    const bool waits =
        !isUrgent(instruction) && (anyOf(instruction.inputs, late) || anyOf(instruction.outputs, late));
    for (const ValueId id : instruction.outputs) late[id] = waits;
    (waits ? back : front).push_back(std::move(instruction));
  }
  const std::size_t count = front.size();
  std::ranges::move(back, std::back_inserter(front));
  program.instructions = std::move(front);
  return count;
}

}  // namespace

void copyLeafResults(Program& program) {
  std::vector<Instruction> copies;
  const auto isolate = [&](ValueId& id) {
    if (program.values[program.rootOf(id)].source == Source::Computed) return;
    const ValueId own = program.add({program.values[id].type, Source::Computed});
    copies.push_back(copy(program, id, own));
    id = own;
  };
  std::ranges::for_each(program.outputs, isolate);
  std::ranges::for_each(program.updates, isolate, &Program::Assignment::value);
  program.instructions.insert(
      program.instructions.begin() + static_cast<std::ptrdiff_t>(program.prologueSteps), copies.begin(),
      copies.end());
}

void scheduleUpdates(Program& program) {
  if (program.updates.empty()) return;
  const std::size_t firstSafe = updateLast(program);

  std::vector<std::size_t> writer(program.values.size());
  std::vector<std::size_t> readsEnd(program.values.size());  // one past the last reader
  for (std::size_t step = 0; step < program.instructions.size(); ++step) {
    for (const ValueId id : program.instructions[step].inputs) readsEnd[program.rootOf(id)] = step + 1;
    for (const ValueId id : program.instructions[step].outputs) writer[id] = step;
  }
  std::vector<bool> taken(program.values.size());
  for (const ValueId id : program.outputs) taken[program.rootOf(id)] = true;

  // A new value is computed straight into its variable if nothing needs the old one afterwards.
  // The others wait in the arena, and are copied last.
  std::vector<std::pair<ValueId, ValueId>> homes;
  for (const auto& [target, value] : program.updates) {
    const ValueId root = program.rootOf(value);
    const std::size_t step = writer[root];
    const Instruction& instruction = program.instructions[step];
    const std::size_t output = std::ranges::find(instruction.outputs, root) - instruction.outputs.begin();
    const bool oldValueIsDead =
        readsEnd[target] <= step ||
        (readsEnd[target] == step + 1 && mayOverwrite(program, instruction, output, target));
    if (step >= firstSafe && oldValueIsDead && !taken[root]) {
      taken[root] = true;
      homes.emplace_back(root, target);
    } else {
      program.instructions.push_back(copy(program, value, target));
    }
  }
  for (const auto& [root, target] : homes) program.values[root].root = target;
  program.updates.clear();
}

}  // namespace dodiff::detail
