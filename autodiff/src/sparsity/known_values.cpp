// Constant propagation. Where an index is fed, its range may still be known: in a sort of each row, it stays
// in its row.

#include <algorithm>

#include "autodiff/prepared_op.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/error_context.hpp"
#include "sparsity/tracing.hpp"

namespace dodiff::detail {
namespace {

/// The outputs' values, if all the inputs' are known.
TracedList computed(const Program& program, const Instruction& instruction, const TracedList& inputs) {
  TracedList results(instruction.outputs.size());
  if (!instruction.node->traits.pure) return results;
  std::vector<NDArray> arrays;
  for (const ValueId id : instruction.inputs) {
    const std::optional<NDArray>& value = inputs[arrays.size()].value;
    if (!value) return results;
    const auto& [type, shape] = program.values[id].type;
    arrays.push_back(ArrayAccess::view(shape, type, rawData(*value), true));
  }
  // The program has no shape for an output that its kernel skips.
  const DifferentialFunction& op = *instruction.node->op;
  std::vector<NDArray> outputs;
  for (const auto& [type, shape] : op.calculateOutputTypes(program.typesOf(instruction.inputs)))
    outputs.push_back(allocateArray(shape, type));
  try {
    callForward(op, arrays, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) results[i].value = outputs[i];
  } catch (const Error& error) {
    rethrowIfOutOfRoom(error);  // else it fails if it is run, which in a branch it may never be
  }
  return results;
}

/// The stride and the count of a gather from a table of evenly spaced indices.
std::optional<std::pair<std::int64_t, std::int64_t>> spacingOf(const Kernel& kernel, const Traced& table) {
  const auto* gather = arrayWorkOf<GatherStep>(kernel);
  if (gather == nullptr || !table.value || gather->type != DataType::Int64 ||
      gather->x.outer * gather->x.inner != 1)
    return std::nullopt;
  const std::span all(static_cast<const std::int64_t*>(rawData(*table.value)), gather->x.length);
  const std::int64_t stride = all.size() < 2 ? 0 : all[1] - all[0];
  const auto isUneven = [&](std::int64_t a, std::int64_t b) { return b - a != stride; };
  if (std::ranges::adjacent_find(all, isUneven) != all.end()) return std::nullopt;
  return std::pair(stride, gather->x.length);
}

/// Puts the first of its choices in place of an input, and returns the stride and the count of the outputs'.
std::optional<std::pair<std::int64_t, std::int64_t>> takeFirstChoice(const Program& program,
                                                                     const Instruction& instruction,
                                                                     TracedList& inputs) {
  const Kernel& kernel = instruction.kernel;
  const std::size_t index = kernel.scalesIndices ? 0 : 1;
  if (const auto spacing = kernel.scalesIndices ? kernel.scalesIndices : spacingOf(kernel, inputs[0])) {
    const auto& [type, shape] = program.values[instruction.inputs[index]].type;
    inputs[index].value = NDArray::zeros(shape, type);
    return spacing;
  }
  const std::string_view opName = instruction.node->op->opName();
  const bool keepsChoices = instruction.node->traits.selects || opName == "add" || opName == "subtract";
  const std::optional<Choices>& choices = inputs[0].choices;
  if (!keepsChoices || !choices) return std::nullopt;
  inputs[0].value = choices->first;
  return std::pair(choices->stride, choices->count);
}

}  // namespace

TracedList knownOutputsOf(const Program& program, const Instruction& instruction, TracedList inputs) {
  const bool areKnown =
      std::ranges::all_of(inputs, [](const Traced& input) { return input.value.has_value(); });
  const auto spacing = areKnown ? std::nullopt : takeFirstChoice(program, instruction, inputs);
  TracedList outputs = computed(program, instruction, inputs);
  for (Traced& output : outputs) {
    if (spacing && output.value)
      output = {.choices = Choices{*output.value, spacing->first, spacing->second}};
  }
  return outputs;
}

}  // namespace dodiff::detail
