#include "planner/evaluate.hpp"

#include <algorithm>

#include "autodiff/build.hpp"
#include "linalg/array_access.hpp"
#include "linalg/fail.hpp"
#include "planner/lower.hpp"

namespace dodiff::detail {
namespace {

using Source = Value::Source;

NDArray readOnlyView(const Value& value) {
  return ArrayAccess::view(value.type.shape, value.type.dataType,
                           value.array ? rawData(*value.array) : nullptr, true);
}

void runForward(Program& program, const Instruction& instruction) {
  std::vector<NDArray> inputs;
  std::vector<NDArray> outputs;
  for (const ValueId id : instruction.inputs) inputs.push_back(readOnlyView(program.values[id]));
  for (const ValueId id : instruction.outputs) {
    Value& value = program.values[id];
    value.source = Source::Constant;
    value.array = outputs.emplace_back(allocateArray(value.type.shape, value.type.dataType));
  }
  callForward(*instruction.node->op, inputs, outputs);
}

/// Replaces the chosen instructions with their results, as constants. Frees each array after its last use.
template <class Choose>
void runChosen(Program& program, const Choose& choose) {
  std::vector<std::size_t> readers(program.values.size());
  for (const ValueId id : program.results()) ++readers[id];
  for (const Instruction& instruction : program.instructions) {
    for (const ValueId id : instruction.inputs) ++readers[id];
  }
  std::vector<Instruction> kept;
  for (Instruction& instruction : program.instructions) {
    if (!choose(instruction)) {
      kept.push_back(std::move(instruction));
      continue;
    }
    located(instruction.node->site, [&] { runForward(program, instruction); }, Inner::Keep);
    for (const ValueId id : instruction.inputs) {
      if (--readers[id] == 0) program.values[id].array.reset();
    }
  }
  program.instructions = std::move(kept);
}

}  // namespace

void callForward(const DifferentialFunction& op, const std::vector<NDArray>& inputs,
                 const std::vector<NDArray>& outputs) {
  std::vector<NDArray> given = outputs;
  op.forward(inputs, given);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (rawData(given[i]) != rawData(outputs[i])) {
      fail("forward replaced output {}; write into outputs[{}].values<T>() instead", i, i);
    }
  }
}

void foldConstants(Program& program) {
  constexpr std::int64_t smallConstant = 4096;
  runChosen(program, [&](const Instruction& instruction) {
    std::int64_t allowed = smallConstant;
    for (const ValueId id : instruction.inputs) {
      const Value& input = program.values[id];
      if (input.source == Source::ShapeOnly) continue;
      if (input.source != Source::Constant) return false;
      allowed += input.type.shape.elementCount();
    }
    return instruction.node->traits.pure && std::ranges::all_of(instruction.outputs, [&](ValueId id) {
             return program.values[id].type.shape.elementCount() <= allowed;
           });
  });
}

std::vector<NDArray> evaluateReference(const Graph& graph, const VariableList& outputs,
                                       const Bindings& bindings) {
  Program program = lower(graph, outputs, bindings);
  runChosen(program, [](const Instruction& /*instruction*/) { return true; });
  std::vector<NDArray> arrays;
  for (const ValueId id : program.outputs) arrays.push_back(readOnlyView(program.values[id]).dup());
  return arrays;
}

}  // namespace dodiff::detail
