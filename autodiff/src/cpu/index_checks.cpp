#include "cpu/index_checks.hpp"

#include "memory/edits.hpp"
#include "memory/memory.hpp"

namespace dodiff::detail {
namespace {

/// Gives the indices as Int64, counted from 0.
Kernel checkKernel(const GatherStep& places) {
  const auto run = [places](const Buffers& buffers) {
    for (std::int64_t i = 0; i < places.count; ++i)
      buffers.output<std::int64_t>()[i] = places.indices(buffers.inputs[0], i, places.x.length);
  };
  return {.run = run, .canFail = true};
}

}  // namespace

void separateIndexChecks(Program& program) {
  if (program.updates.empty()) return;
  const std::vector<bool> isNewValue = valuesForVariables(program);
  for (Instruction& instruction : std::exchange(program.instructions, {})) {
    auto* scatter = arrayWorkOf<ScatterStep>(instruction.kernel);
    if (scatter != nullptr && !scatter->places.areInRange && isNewValue[instruction.outputs[0]] &&
        !editsOf(instruction).empty()) {
      GatherStep& places = scatter->places;
      const ValueId checked = program.add({{DataType::Int64, {places.count}}, Value::Source::Computed});
      program.instructions.push_back({instruction.node,
                                      {std::exchange(instruction.inputs[1], checked)},
                                      {checked},
                                      checkKernel(places)});
      places.indices = IndexReader(DataType::Int64);
      places.areInRange = true;
    }
    program.instructions.push_back(std::move(instruction));
  }
}

}  // namespace dodiff::detail
