#include "passes/reference.hpp"

#include "passes/lower.hpp"
#include "passes/run_forward.hpp"

namespace dodiff::detail {

std::vector<NDArray> evaluateReference(const Graph& graph, const VariableList& outputs,
                                       const Bindings& bindings) {
  Program program = lower(graph, outputs, bindings);
  for (Value& value : program.values) {
    if (value.source == Value::Source::Stored && value.variable == graph.runContext().runs)
      value.array = copyOfValue(*graph.runContext().runs);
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
