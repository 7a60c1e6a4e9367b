// Constant folding: in x * sqrt(2), the root is taken once, when the plan is made.

#include <algorithm>

#include "linalg/array/array_access.hpp"
#include "passes/folded_constants.hpp"
#include "passes/passes.hpp"
#include "passes/run_forward.hpp"

namespace dodiff::detail {

namespace {

using Source = Value::Source;
using Keys = std::unordered_map<ValueId, std::uint64_t>;

/// `keys` has the values that count as constants beside those that are.
bool isFoldable(const Program& program, const Instruction& instruction, const Keys& keys = {}) {
  constexpr std::int64_t smallConstant = 4096;
  std::int64_t allowed = smallConstant;
  for (const ValueId id : instruction.inputs) {
    const Value& input = program.values[id];
    if (input.source == Source::ShapeOnly) continue;
    if (input.source != Source::Constant && !keys.contains(id)) return false;
    allowed += input.type.shape.elementCount();
  }
  const auto isSmall = [&](ValueId id) { return program.values[id].type.shape.elementCount() <= allowed; };
  return instruction.node->traits.pure && std::ranges::all_of(instruction.outputs, isSmall);
}

bool isLarge(const Value& value) {
  return byteCount(value.type.shape, value.type.dataType) >= largeConstantBytes;
}

/// Those of the values that can be folded.
Keys keysOf(const Program& program, FoldedConstants& folded) {
  Keys keys;
  for (const Instruction& instruction : program.instructions) {
    if (!isFoldable(program, instruction, keys)) continue;
    std::uint64_t key = keyWith(0, instruction.node->outputs[0]->serial);
    for (const ValueId id : instruction.inputs) {
      const Value& input = program.values[id];
      key = keyWith(key, input.type);
      if (input.source != Source::ShapeOnly)
        key = keyWith(key, input.array ? folded.keyOf(*input.array) : keys.at(id));
    }
    for (std::size_t i = 0; i < instruction.outputs.size(); ++i)
      keys[instruction.outputs[i]] = keyWith(key, i);
  }
  return keys;
}

/// Makes constants of the outputs that another plan holds, if it holds all that are read. Those leave `keys`.
void takeKnown(Program& program, const FoldedConstants& folded, Keys& keys) {
  const std::vector<std::size_t> readers = program.readerCounts();
  const auto arrayOf = [&](ValueId id) {
    return keys.contains(id) ? folded.find(keys.at(id), program.values[id].type) : std::nullopt;
  };
  std::erase_if(program.instructions, [&](const Instruction& instruction) {
    std::vector<std::optional<NDArray>> arrays;
    for (const ValueId id : instruction.outputs) {
      if (!arrays.emplace_back(arrayOf(id)) && readers[id] != 0) return false;
    }
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const ValueId id = instruction.outputs[i];
      program.values[id] = {program.values[id].type, Source::Constant, instruction.node->outputs[i],
                            arrays[i], id};
      keys.erase(id);
    }
    return true;
  });
  dropDeadCode(program);
}

void fold(Program& program) {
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

}  // namespace

void foldConstants(Program& program) {
  const auto isLargeConstant = [](const Value& value) {
    return value.source == Source::Constant && isLarge(value);
  };
  if (program.instructions.empty() || std::ranges::none_of(program.values, isLargeConstant))
    return fold(program);
  FoldedConstants& folded = FoldedConstants::of(*program.instructions[0].node->outputs[0]->graph);
  Keys keys = keysOf(program, folded);
  takeKnown(program, folded, keys);
  fold(program);
  for (const auto& [id, key] : keys) {
    const Value& value = program.values[id];
    if (!value.array) continue;
    program.keptBytes += byteCount(*value.array);
    if (isLarge(value)) folded.add(key, *value.array);
  }
}

}  // namespace dodiff::detail
