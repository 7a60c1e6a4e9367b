#include "sparsity/tracing.hpp"

#include <algorithm>

#include "autodiff/nesting.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/call_site.hpp"
#include "sparsity/array_steps.hpp"

namespace dodiff::detail {
namespace {

bool hasSets(const Traced& traced) { return traced.sets != nullptr; }

void applyRule(const Kernel& kernel, Dependence& step) {
  if (const ArrayStep* work = workOf<ArrayStep>(kernel))
    return std::visit([&](const auto& each) { trace(each, step); }, *work);
  if (kernel.tiles) return trace(*kernel.tiles, step);
  if (kernel.product) return trace(*kernel.product, step);
  kernel.dependence ? kernel.dependence(step) : step.allOnAll();
}

TracedList dependent(const Program& program, const Instruction& instruction, TracedList inputs,
                     ElementSets& sets) {
  Dependence step{sets, std::move(inputs), {}, {}, {}};
  for (const ValueId id : instruction.inputs) step.inputShapes.push_back(program.values[id].type.shape);
  for (const ValueId id : instruction.outputs)
    step.results.emplace_back(step.outputShapes.emplace_back(program.values[id].type.shape).elementCount());
  located(instruction.node->site, [&] { applyRule(instruction.kernel, step); }, Inner::Keep);
  TracedList results;
  for (SetIds& result : step.results) results.push_back({std::make_shared<const SetIds>(std::move(result))});
  return results;
}

TracedList called(const Program& program, const Instruction& instruction, TracedList inputs,
                  ElementSets& sets) {
  const auto mayBeIndices = [&](ValueId id) {
    const auto& [type, shape] = program.values[id].type;
    return !types::differentiable.has(type) && shape.elementCount() != 0;
  };
  if (std::ranges::none_of(inputs, hasSets) && std::ranges::none_of(instruction.outputs, mayBeIndices))
    return TracedList(instruction.outputs.size());
  const TracedCall call{instruction.kernel.step->bodies, std::move(inputs),
                        program.typesOf(instruction.inputs), program.typesOf(instruction.outputs), sets};
  const auto ofWork = [&](const auto& work) -> TracedList {
    if constexpr (requires { outputsOf(work, call); }) return outputsOf(work, call);
    return {};
  };
  return std::visit(ofWork, instruction.kernel.step->work);
}

Traced ofLeaf(const Value& value) {
  if (value.source == Value::Source::ShapeOnly)
    return {.value = withoutData(value.type.shape, value.type.dataType)};
  const bool isKnown = value.source == Value::Source::Constant &&
                       (!types::differentiable.has(value.type.dataType) || isFixedConstant(*value.variable));
  return {.value = isKnown ? value.array : std::nullopt};
}

}  // namespace

TracedList traceBody(const Body& body, const TracedList& parameters, ElementSets& sets) {
  requireStackForBody();
  const Program& program = body.program;
  TracedList values(program.values.size());
  std::ranges::transform(program.values, values.begin(), ofLeaf);
  std::unordered_map<const Variable*, ValueId> feeds;
  for (const ValueId id : program.feeds) feeds.emplace(program.values[id].variable, id);
  for (std::size_t i = 0; i < body.parameters.size(); ++i) {
    if (const auto feed = feeds.find(body.parameters[i]); feed != feeds.end())
      values[feed->second] = parameters[i];
  }
  std::vector<std::size_t> readers = program.readerCounts();
  for (ValueId id = 0; id < readers.size(); ++id) {
    if (program.rootOf(id) != id) readers[program.rootOf(id)] += readers[id];
  }

  for (const Instruction& instruction : program.instructions) {
    TracedList inputs;
    for (const ValueId id : instruction.inputs) {
      const ValueId root = program.rootOf(id);
      inputs.push_back(--readers[root] == 0 ? std::move(values[root]) : values[root]);
    }
    const bool hasBodies = instruction.kernel.step && !instruction.kernel.step->bodies.empty();
    TracedList outputs = hasBodies ? called(program, instruction, std::move(inputs), sets)
                         : std::ranges::any_of(inputs, hasSets)
                             ? dependent(program, instruction, std::move(inputs), sets)
                             : knownOutputsOf(program, instruction, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) values[instruction.outputs[i]] = std::move(outputs[i]);
  }
  TracedList results;
  for (const ValueId id : program.outputs) results.push_back(values[program.rootOf(id)]);
  return results;
}

}  // namespace dodiff::detail
