#include <algorithm>
#include <iterator>
#include <ranges>

#include "linalg/array/array_access.hpp"
#include "memory/edits.hpp"
#include "memory/memory.hpp"

namespace dodiff::detail {
namespace {

using Source = Value::Source;

/// Moves the steps that make new values for variables to the end, with all that follows from them, but for
/// what a step that can fail needs. Returns how many are left in front.
std::size_t updateLast(Program& program) {
  std::vector<bool> urgent(program.values.size());
  std::vector<bool> late = valuesForVariables(program);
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

/// Which values can be computed straight into their variables.
class Homes {
 public:
  Homes(const Program& program, std::size_t firstSafe)
      : program_(program),
        firstSafe_(firstSafe),
        makers_(program.values.size(), none),
        readsEnd_(program.values.size()),
        isTaken_(program.values.size()),
        isResult_(program.values.size()) {
    for (std::size_t step = 0; step < program.instructions.size(); ++step) {
      for (const ValueId id : program.instructions[step].inputs) readsEnd_[program.rootOf(id)] = step + 1;
      for (const ValueId id : program.instructions[step].outputs) makers_[id] = step;
    }
    for (const ValueId id : program.outputs) isTaken_[program.rootOf(id)] = true;
    for (const ValueId id : program.results()) isResult_[program.rootOf(id)] = true;
  }

  /// The new value, and then those of which it is an edit, as far back as nothing needs the old one.
  std::vector<ValueId> take(const Program::Assignment& update) {
    std::vector<ValueId> values;
    for (ValueId id = program_.rootOf(update.value); id != none && canHold(update.target, id);
         id = before(id)) {
      values.push_back(id);
    }
    // A scatter can be undone only if it found the variable's own elements there.
    if (!values.empty() && editedBy(program_, makerOf(values.back()), values.back()) != update.target)
      std::erase_if(values, [&](ValueId id) { return makers_[id] < firstSafe_; });
    for (const ValueId id : values) {
      isTaken_[id] = true;
      if (makers_[id] < firstSafe_) early_.push_back(makers_[id]);
    }
    return values;
  }

  /// The scatters that write a variable before the last step that can fail.
  std::vector<std::size_t> early() const { return early_; }

 private:
  const Instruction& makerOf(ValueId id) const { return program_.instructions[makers_[id]]; }

  bool isOverwritten(ValueId old, ValueId id) const {
    const Instruction& maker = makerOf(id);
    const std::size_t output = std::ranges::find(maker.outputs, id) - maker.outputs.begin();
    return readsEnd_[old] == makers_[id] + 1 && mayOverwrite(program_, maker, output, old);
  }

  bool canHold(ValueId target, ValueId id) const {
    const Kernel& kernel = makerOf(id).kernel;
    const bool canUndo =
        arrayWorkOf<ScatterStep>(kernel) != nullptr && !kernel.canFail && !kernel.step->edits.empty();
    return (makers_[id] >= firstSafe_ || canUndo) && !isTaken_[id] &&
           (readsEnd_[target] <= makers_[id] || isOverwritten(target, id));
  }

  ValueId before(ValueId id) const {
    const ValueId old = editedBy(program_, makerOf(id), id);
    return old != none && makers_[old] != none && !isResult_[old] && isOverwritten(old, id) ? old : none;
  }

  const Program& program_;
  std::size_t firstSafe_;
  std::vector<std::size_t> makers_;
  std::vector<std::size_t> readsEnd_;  // one past the last reader
  std::vector<bool> isTaken_, isResult_;
  std::vector<std::size_t> early_;
};

/// Saves the rows that each of these scatters is about to write, and adds the step that would put them back.
void addUndoing(Program& program, std::vector<std::size_t> scatters) {
  if (scatters.empty()) return;
  std::ranges::sort(scatters, std::greater());
  std::vector<Instruction> undoing;
  std::size_t index = 0;
  for (Instruction& instruction : std::exchange(program.instructions, {})) {
    if (!scatters.empty() && scatters.back() == index) {
      scatters.pop_back();
      const GatherStep& places = arrayWorkOf<ScatterStep>(instruction.kernel)->places;
      const ValueId saved = program.add({program.values[instruction.inputs[2]].type, Source::Computed});
      program.instructions.push_back({instruction.node,
                                      {instruction.inputs[0], instruction.inputs[1]},
                                      {saved},
                                      {.step = stepOf(ArrayStep(places))}});
      undoing.push_back({instruction.node,
                         {instruction.outputs[0], instruction.inputs[1], saved},
                         instruction.outputs,
                         {.step = stepOf(ArrayStep(ScatterStep{places, ScatterStep::Combine::Replace}))}});
      program.undoAfter.push_back(program.instructions.size() + 1);
    }
    program.instructions.push_back(std::move(instruction));
    ++index;
  }
  std::ranges::move(undoing, std::back_inserter(program.instructions));
}

}  // namespace

std::vector<bool> valuesForVariables(const Program& program) {
  std::vector<bool> marks(program.values.size());
  for (const Program::Assignment& update : program.updates) marks[program.rootOf(update.value)] = true;
  for (const Instruction& instruction : std::views::reverse(program.instructions)) {
    for (const Edit& edit : editsOf(instruction)) {
      const ValueId input = program.rootOf(instruction.inputs[edit.input]);
      if (marks[instruction.outputs[edit.output]] && program.values[input].source == Source::Computed)
        marks[input] = true;
    }
  }
  return marks;
}

Instruction plainCopy(const Program& program, ValueId from, ValueId to) {
  const auto& [dataType, shape] = program.values[from].type;
  return {nullptr, {from}, {to}, {.step = stepOf(MoveStep{byteCount(shape, dataType)})}};
}

void copyLeafResults(Program& program) {
  std::vector<Instruction> copies;
  const auto isolate = [&](ValueId& id) {
    if (program.values[program.rootOf(id)].source == Source::Computed) return;
    const ValueId own = program.add({program.values[id].type, Source::Computed});
    copies.push_back(plainCopy(program, id, own));
    id = own;
  };
  std::ranges::for_each(program.outputs, isolate);
  std::ranges::for_each(program.updates, isolate, &Program::Assignment::value);
  program.instructions.insert(
      program.instructions.begin() + static_cast<std::ptrdiff_t>(program.prologueSteps), copies.begin(),
      copies.end());
}

void scheduleUpdates(Program& program) {
  if (!program.updates.empty()) {
    // The new values that have no place in their variables wait in the arena, and are copied last.
    Homes homes(program, updateLast(program));
    for (const Program::Assignment& update : std::exchange(program.updates, {})) {
      const std::vector<ValueId> values = homes.take(update);
      if (values.empty()) program.instructions.push_back(plainCopy(program, update.value, update.target));
      for (const ValueId id : values) program.overwrites.push_back({update.target, id});
    }
    addUndoing(program, homes.early());
  }
  for (const auto& [target, value] : std::exchange(program.overwrites, {}))
    program.values[value].root = target;
}

}  // namespace dodiff::detail
