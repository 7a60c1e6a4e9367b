#include "passes/run_forward.hpp"

#include "autodiff/prepared_op.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

NDArray readOnlyView(const Value& value) {
  return ArrayAccess::view(value.type.shape, value.type.dataType,
                           value.array ? rawData(*value.array) : nullptr, true);
}

void runForward(Program& program, const Instruction& instruction) {
  std::vector<NDArray> inputs;
  std::vector<NDArray> outputs;
  for (const ValueId id : instruction.inputs) inputs.push_back(readOnlyView(program.values[id]));
  for (const ValueId id : instruction.outputs) {
    outputs.push_back(allocateArray(program.values[id].type.shape, program.values[id].type.dataType));
  }
  located(instruction.node->site, [&] { callForward(*instruction.node->op, inputs, outputs); }, Inner::Keep);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Value& value = program.values[instruction.outputs[i]];
    value.source = Value::Source::Constant;
    value.variable = instruction.node->outputs[i];
    value.array = outputs[i];
  }
}

void runSome(Program& program, const std::function<bool(const Instruction&)>& run) {
  std::vector<std::size_t> readers = program.readerCounts();
  auto kept = program.instructions.begin();
  for (Instruction& instruction : program.instructions) {
    if (!run(instruction)) {
      if (&*kept != &instruction) *kept = std::move(instruction);
      ++kept;
      continue;
    }
    for (const ValueId id : instruction.inputs) {
      if (--readers[id] == 0) program.values[id].array.reset();
    }
  }
  program.instructions.erase(kept, program.instructions.end());
}

}  // namespace dodiff::detail
