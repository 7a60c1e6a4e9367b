// A checkpointed scan takes its sequences in blocks, of which the last is filled with zeros. To copy a whole
// sequence for that would take the memory that the checkpoints save. So the scan fills that one block itself.

#include <unordered_map>

#include "linalg/array/array_access.hpp"
#include "passes/passes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

/// Whether the instruction gives all of its first input, and then zeros.
bool padsAtEnd(const Program& program, const Instruction& instruction) {
  const auto* copy = arrayWorkOf<CopyStep>(instruction.kernel);
  if (copy == nullptr || copy->zeroedBytes == 0 || copy->parts.size() != 1) return false;
  const auto& [type, input, from, output, to] = copy->parts.front();
  return input == 0 && Walk(type.shape, from).isStraight() && Walk(type.shape, to).isStraight() &&
         type.shape.elementCount() == program.values[instruction.inputs[0]].type.shape.elementCount();
}

}  // namespace

void readThroughPadding(Program& program) {
  const auto bytesOf = [&](ValueId id) {
    return byteCount(program.values[id].type.shape, program.values[id].type.dataType);
  };
  std::unordered_map<ValueId, ValueId> unpadded;
  for (Instruction& instruction : program.instructions) {
    if (padsAtEnd(program, instruction)) unpadded.emplace(instruction.outputs[0], instruction.inputs[0]);
    auto* scan = workOf<ScanStep>(instruction.kernel);
    if (scan == nullptr) continue;
    for (ScanStep::Rows& rows : scan->sequences) {
      ValueId& sequence = instruction.inputs[rows.index];
      const auto found = unpadded.find(program.rootOf(sequence));
      if (found == unpadded.end() || bytesOf(sequence) - bytesOf(found->second) >= rows.bytes) continue;
      rows.padding = bytesOf(sequence) - bytesOf(found->second);
      sequence = found->second;
    }
  }
}

}  // namespace dodiff::detail
