#include <algorithm>
#include <ranges>

#include "linalg/array/array_access.hpp"
#include "memory/arena_layout.hpp"
#include "memory/memory.hpp"

namespace dodiff::detail {
namespace {

/// A smaller part of a concat is copied in the cache, which is quicker than keeping room for the whole.
constexpr std::size_t largePart = 1 << 20;

/// Finds the blocks of memory that a program needs. A value that is computed in place goes on in its input's.
class Lifetimes {
 public:
  explicit Lifetimes(const Program& program)
      : program_(program), lastUse_(program.values.size()), blockOf_(program.values.size(), none) {
    for (std::size_t step = 0; step < program.instructions.size(); ++step) {
      for (const ValueId id : program.instructions[step].inputs) lastUse_[program.rootOf(id)] = step;
      for (const ValueId id : program.instructions[step].outputs) lastUse_[program.rootOf(id)] = step;
    }
    for (const ValueId id : program.outputs) lastUse_[program.rootOf(id)] = none;
    for (std::size_t step = 0; step < program.prologueSteps; ++step)
      lastUse_[program.instructions[step].outputs[0]] = none;

    for (std::size_t step = 0; step < program.instructions.size(); ++step) {
      const Instruction& instruction = program.instructions[step];
      for (std::size_t output = 0; output < instruction.outputs.size(); ++output) place(output, step);
      for (const auto& [input, offset] : instruction.kernel.inputsInside) moveInside(input, offset, step);
      scratchBlocks_.push_back(instruction.kernel.scratchBytes == 0 ? none : blocks_.size());
      if (instruction.kernel.scratchBytes != 0)
        blocks_.push_back({instruction.kernel.scratchBytes, step, step});
    }
  }

  Storage layOut() && {
    ArenaLayout layout = layOutArena(std::move(blocks_));
    for (const auto& [part, whole, offset] : std::views::reverse(nested_))
      layout.offsets[part] = layout.offsets[whole] + offset;
    for (std::vector<std::size_t>* places : {&blockOf_, &scratchBlocks_}) {
      for (std::size_t& place : *places) place = place == none ? 0 : layout.offsets[place];
    }
    return {std::move(blockOf_), std::move(scratchBlocks_), layout.bytes, layout.liveBytes};
  }

 private:
  struct Nested {
    std::size_t part, whole, offset;
  };

  /// Makes an input's block a part of the step's output, if the input fills it and is not needed afterwards.
  void moveInside(std::size_t input, std::size_t offset, std::size_t step) {
    const Instruction& instruction = program_.instructions[step];
    const ValueId root = program_.rootOf(instruction.inputs[input]);
    const std::size_t part = blockOf_[root];
    const std::size_t whole = blockOf_[program_.rootOf(instruction.outputs[0])];
    if (!program_.passes.inPlace || part == none || whole == none || lastUse_[root] != step) return;
    const auto& [type, shape] = program_.values[root].type;
    if (blocks_[part].bytes < largePart || blocks_[part].bytes != byteCount(shape, type)) return;
    blocks_[whole].first = std::min(blocks_[whole].first, blocks_[part].first);
    blocks_[part].bytes = 0;
    nested_.push_back({part, whole, offset});
  }

  void place(std::size_t output, std::size_t step) {
    const Instruction& instruction = program_.instructions[step];
    const ValueId root = program_.rootOf(instruction.outputs[output]);
    const Value& value = program_.values[root];
    if (value.source != Value::Source::Computed) return;  // it goes into a variable
    for (std::size_t i = 0; i < instruction.inputs.size() && output < instruction.kernel.inPlace.size();
         ++i) {
      const ValueId input = program_.rootOf(instruction.inputs[i]);
      const bool dies = blockOf_[input] != none && lastUse_[input] == step;
      if (dies && instruction.kernel.mayOverwrite(output, i) &&
          mayOverwrite(program_, instruction, output, input)) {
        blockOf_[root] = blockOf_[input];
        blocks_[blockOf_[root]].last = lastUse_[root];
        lastUse_[input] = none;  // so that no other output takes it
        return;
      }
    }
    blockOf_[root] = blocks_.size();
    blocks_.push_back({byteCount(value.type.shape, value.type.dataType), step, lastUse_[root]});
  }

  const Program& program_;
  std::vector<std::size_t> lastUse_;        // by value
  std::vector<std::size_t> blockOf_;        // by value
  std::vector<std::size_t> scratchBlocks_;  // by instruction
  std::vector<Block> blocks_;
  std::vector<Nested> nested_;
};

}  // namespace

Storage assignStorage(const Program& program) { return Lifetimes(program).layOut(); }

bool mayOverwrite(const Program& program, const Instruction& instruction, std::size_t output, ValueId root) {
  const auto bytesOf = [&](ValueId id) {
    return byteCount(program.values[id].type.shape, program.values[id].type.dataType);
  };
  const std::size_t needed = bytesOf(instruction.outputs[output]);
  const bool fits = instruction.kernel.keepsStart ? bytesOf(root) <= 2 * needed : bytesOf(root) == needed;
  if (!program.passes.inPlace || !fits) return false;
  bool reads = false;
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    if (program.rootOf(instruction.inputs[i]) != root) continue;
    if (!instruction.kernel.mayOverwrite(output, i)) return false;
    reads = true;
  }
  return reads;
}

}  // namespace dodiff::detail
