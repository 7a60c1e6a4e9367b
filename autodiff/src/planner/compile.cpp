#include "planner/compile.hpp"

#include "autodiff/build.hpp"
#include "planner/evaluate.hpp"

namespace dodiff::detail {

void prepareKernels(Program& program) {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  std::vector<const NDArray*> constants;
  for (Instruction& instruction : program.instructions) {
    inputs.clear();
    outputs.clear();
    constants.clear();
    for (const ValueId id : instruction.inputs) {
      const Value& input = program.values[id];
      inputs.push_back(input.type);
      constants.push_back(input.source == Value::Source::Constant && input.array ? &*input.array : nullptr);
    }
    for (const ValueId id : instruction.outputs) outputs.push_back(program.values[id].type);

    const Node& node = *instruction.node;
    instruction.kernel = located(
        node.site, [&] { return Access::prepare(*node.op, {inputs, outputs, constants}); }, Inner::Keep);
    if (instruction.kernel.isView())
      program.values[instruction.outputs[0]].root = program.rootOf(instruction.inputs[0]);
  }
  std::erase_if(program.instructions,
                [](const Instruction& instruction) { return instruction.kernel.isView(); });
}

bool mayOverwrite(const Program& program, const Instruction& instruction, ValueId root) {
  bool reads = false;
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    if (program.rootOf(instruction.inputs[i]) != root) continue;
    if (!instruction.kernel.inPlace.has(i)) return false;
    reads = true;
  }
  return reads;
}

std::shared_ptr<const CompiledProgram> compile(Program program) {
  for (const ValueId id : program.feeds) program.values[id].array.reset();  // each Executable binds its own
  foldConstants(program);
  prepareKernels(program);
  scheduleUpdates(program);
  Storage storage = assignStorage(program);
  return std::make_shared<const CompiledProgram>(CompiledProgram{std::move(program), std::move(storage)});
}

}  // namespace dodiff::detail
