#include "planner/evaluate.hpp"

#include <algorithm>

#include "autodiff/build.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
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
    outputs.push_back(allocateArray(program.values[id].type.shape, program.values[id].type.dataType));
  }
  located(instruction.node->site, [&] { callForward(*instruction.node->op, inputs, outputs); }, Inner::Keep);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Value& value = program.values[instruction.outputs[i]];
    value.source = Source::Constant;
    value.variable = instruction.node->outputs[i];
    value.array = outputs[i];
  }
}

/// Drops the instructions that `run` turns into constants. Frees each array after its last use.
template <class Run>
void runSome(Program& program, const Run& run) {
  std::vector<std::size_t> readers = program.readerCounts();
  std::vector<Instruction> kept;
  for (Instruction& instruction : program.instructions) {
    if (!run(instruction)) {
      kept.push_back(std::move(instruction));
      continue;
    }
    for (const ValueId id : instruction.inputs) {
      if (--readers[id] == 0) program.values[id].array.reset();
    }
  }
  program.instructions = std::move(kept);
}

bool isFoldable(const Program& program, const Instruction& instruction) {
  constexpr std::int64_t smallConstant = 4096;
  std::int64_t allowed = smallConstant;
  for (const ValueId id : instruction.inputs) {
    const Value& input = program.values[id];
    if (input.source == Source::ShapeOnly) continue;
    if (input.source != Source::Constant) return false;
    allowed += input.type.shape.elementCount();
  }
  const auto isSmall = [&](ValueId id) { return program.values[id].type.shape.elementCount() <= allowed; };
  return instruction.node->traits.pure && std::ranges::all_of(instruction.outputs, isSmall);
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

std::vector<NDArray> evaluateReference(const Graph& graph, const VariableList& outputs,
                                       const Bindings& bindings) {
  Program program = lower(graph, outputs, bindings);
  for (Value& value : program.values) {
    if (value.source == Source::Stored && value.variable == graph.runs)
      value.array = copyOfValue(*graph.runs);
  }
  runSome(program, [&](const Instruction& instruction) {
    runForward(program, instruction);
    return true;
  });
  std::vector<NDArray> arrays;
  for (const ValueId id : program.outputs) arrays.push_back(readOnlyView(program.values[id]).dup());
  return arrays;
}

}  // namespace dodiff::detail
