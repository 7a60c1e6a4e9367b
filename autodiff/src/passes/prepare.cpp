#include "autodiff/build.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/shared_kernels.hpp"
#include "passes/passes.hpp"

namespace dodiff::detail {

void prepareKernels(Program& program) {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  std::vector<const NDArray*> constants;
  ScalarTiles scalarTiles;
  const std::vector<std::size_t> readers = program.readerCounts();
  for (Instruction& instruction : program.instructions) {
    inputs.clear();
    outputs.clear();
    constants.clear();
    for (const ValueId id : instruction.inputs) {
      const Value& input = program.values[id];
      inputs.push_back(input.type);
      constants.push_back(input.source == Value::Source::Constant && input.array ? &*input.array : nullptr);
    }
    ArgSet& unused = instruction.unusedOutputs;
    for (const ValueId id : instruction.outputs) {
      if (readers[id] == 0) unused.add(outputs.size());
      outputs.push_back(program.values[id].type);
    }

    const Node& node = *instruction.node;
    instruction.kernel = located(
        node.site,
        [&] {
          return kernelOf(*node.op, node.traits,
                          {inputs, outputs, constants, unused, program.passes, &scalarTiles});
        },
        Inner::Keep);
    for (const ValueId id : instruction.outputs) {
      if (instruction.kernel.skipsUnusedOutputs && readers[id] == 0) program.values[id].type.shape = {0};
    }
    if (instruction.kernel.isView())
      program.values[instruction.outputs[0]].root = program.rootOf(instruction.inputs[0]);
  }
  std::erase_if(program.instructions,
                [](const Instruction& instruction) { return instruction.kernel.isView(); });
}

}  // namespace dodiff::detail
