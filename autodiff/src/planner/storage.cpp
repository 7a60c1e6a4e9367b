#include <limits>

#include "linalg/array_access.hpp"
#include "planner/arena_layout.hpp"
#include "planner/passes.hpp"

namespace dodiff::detail {
namespace {

class Allocator {
 public:
  explicit Allocator(const Program& program)
      : program_(program), lastUse_(program.values.size()), held_(program.values.size()) {
    storage_.offsets.resize(program.values.size());
    for (std::size_t step = 0; step < program.instructions.size(); ++step) {
      for (const ValueId id : program.instructions[step].inputs) lastUse_[program.rootOf(id)] = step;
      for (const ValueId id : program.instructions[step].outputs) lastUse_[program.rootOf(id)] = step;
    }
    for (const ValueId id : program.outputs)
      lastUse_[program.rootOf(id)] = std::numeric_limits<std::size_t>::max();
  }

  Storage assign() && {
    for (std::size_t step = 0; step < program_.instructions.size(); ++step) {
      const Instruction& instruction = program_.instructions[step];
      for (std::size_t output = 0; output < instruction.outputs.size(); ++output) place(output, step);
      const std::size_t scratch = layout_.allocate(instruction.kernel.scratchBytes);
      storage_.scratchOffsets.push_back(scratch);
      layout_.release(scratch, instruction.kernel.scratchBytes);
      for (const ValueId id : instruction.inputs) releaseIfDead(program_.rootOf(id), step);
      for (const ValueId id : instruction.outputs) releaseIfDead(program_.rootOf(id), step);
    }
    storage_.arenaBytes = layout_.size();
    storage_.liveBytes = layout_.peak();
    return std::move(storage_);
  }

 private:
  std::size_t bytesOf(ValueId id) const {
    return byteCount(program_.values[id].type.shape, program_.values[id].type.dataType);
  }

  bool dies(ValueId root, std::size_t step) const { return held_[root] && lastUse_[root] == step; }

  void place(std::size_t output, std::size_t step) {
    const Instruction& instruction = program_.instructions[step];
    const ValueId root = program_.rootOf(instruction.outputs[output]);
    if (program_.values[root].source != Value::Source::Computed) return;  // it goes into a variable
    held_[root] = true;
    for (std::size_t i = 0; i < instruction.inputs.size() && output < instruction.kernel.inPlace.size();
         ++i) {
      const ValueId input = program_.rootOf(instruction.inputs[i]);
      if (instruction.kernel.mayOverwrite(output, i) && dies(input, step) &&
          mayOverwrite(program_, instruction, output, input)) {
        storage_.offsets[root] = storage_.offsets[input];
        held_[input] = false;
        return;
      }
    }
    storage_.offsets[root] = layout_.allocate(bytesOf(root));
  }

  void releaseIfDead(ValueId root, std::size_t step) {
    if (!dies(root, step)) return;
    layout_.release(storage_.offsets[root], bytesOf(root));
    held_[root] = false;
  }

  const Program& program_;
  std::vector<std::size_t> lastUse_;
  std::vector<bool> held_;  // owns a block of the arena now
  ArenaLayout layout_;
  Storage storage_;
};

}  // namespace

Storage assignStorage(const Program& program) { return Allocator(program).assign(); }

}  // namespace dodiff::detail
