#include <algorithm>
#include <iterator>
#include <ranges>

#include "linalg/array_access.hpp"
#include "planner/passes.hpp"

namespace dodiff::detail {
namespace {

using Source = Value::Source;

Instruction copy(const Program& program, ValueId from, ValueId to) {
  const auto& [dataType, shape] = program.values[from].type;
  const auto run = [bytes = byteCount(shape, dataType)](const Buffers& buffers) {
    copyBytes(buffers.inputs[0], bytes, buffers.outputs[0]);
  };
  return {nullptr, {from}, {to}, {.run = run}};
}

/// Moves the steps that can fail, with all that they need, to the front. Returns how many those are.
std::size_t failFirst(Program& program) {
  std::vector<bool> needed(program.values.size());
  const auto isEarly = [&](const Instruction& instruction) {
    return instruction.kernel.canFail ||
           std::ranges::any_of(instruction.outputs, [&](ValueId id) -> bool { return needed[id]; });
  };
  for (const Instruction& instruction : std::views::reverse(program.instructions)) {
    if (!isEarly(instruction)) continue;
    for (const ValueId id : instruction.inputs) needed[program.rootOf(id)] = true;
  }
  std::vector<Instruction> early;
  std::vector<Instruction> late;
  for (Instruction& instruction : program.instructions)
    (isEarly(instruction) ? early : late).push_back(std::move(instruction));
  const std::size_t count = early.size();
  std::ranges::move(late, std::back_inserter(early));
  program.instructions = std::move(early);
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
  program.instructions.insert(program.instructions.begin(), copies.begin(), copies.end());
}

void scheduleUpdates(Program& program) {
  if (program.updates.empty()) return;
  const std::size_t firstSafe = failFirst(program);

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
  std::unordered_map<ValueId, ValueId> homes;
  for (const auto& [target, value] : program.updates) {
    const ValueId root = program.rootOf(value);
    const std::size_t step = writer[root];
    const Instruction& instruction = program.instructions[step];
    const bool oldValueIsDead =
        readsEnd[target] <= step || (readsEnd[target] == step + 1 && instruction.outputs[0] == root &&
                                     mayOverwrite(program, instruction, target));
    if (step >= firstSafe && oldValueIsDead && !taken[root]) {
      taken[root] = true;
      homes.emplace(root, target);
    } else {
      program.instructions.push_back(copy(program, value, target));
    }
  }
  for (Value& value : program.values) {
    if (const auto home = homes.find(value.root); home != homes.end()) value.root = home->second;
  }
  program.updates.clear();
}

}  // namespace dodiff::detail
