// Finding all that a plan holds which C source cannot express.

#include <algorithm>
#include <set>

#include "autodiff/nesting.hpp"
#include "c_source/c_routine.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

bool isComplexVariable(const Variable* variable) { return types::complex.has(variable->type.dataType); }

bool computesComplex(const Node& node) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.traits.shapeOnly.has(i) && isComplexVariable(node.inputs[i])) return true;
  }
  return std::ranges::any_of(node.outputs, isComplexVariable);
}

/// Whether it is an opaque call that has no C, and something to do. No step that draws has any.
bool needsHost(const Program& program, const Instruction& instruction) {
  const Kernel& kernel = instruction.kernel;
  if (const auto* attention = arrayWorkOf<AttentionSpec>(kernel)) return attention->dropout.has_value();
  const auto isEmpty = [&](ValueId id) { return program.values[id].type.shape.elementCount() == 0; };
  return !kernel.tiles && !kernel.product && !kernel.step && !kernel.inC &&
         (kernel.canFail || !std::ranges::all_of(instruction.outputs, isEmpty));
}

class CRefusals {
 public:
  void search(const Program& program) {
    for (const Instruction& instruction : program.instructions) {
      const Node& node = *instruction.node;
      if (needsHost(program, instruction))
        note(node, node.traits.builtIn ? "runs only inside dodiff" : "is a user's op");
      for (const Node* each : instruction.fused.empty() ? std::vector{&node} : instruction.fused) {
        if (computesComplex(*each)) note(*each, "works on complex numbers");
      }
      if (!instruction.kernel.step) continue;
      for (const Body& body : instruction.kernel.step->bodies) {
        requireStackForBody();
        search(body.program);
      }
    }
    for (const Program::Assignment& update : program.updates)
      list += fmt::format("\n  the update of {:?}", program.values[update.target].variable->name);
  }

  void searchEnds(std::string_view role, const VariableList& variables) {
    for (const Variable* variable : variables) {
      if (isComplexVariable(variable))
        list += fmt::format("\n  the {} {:?}, which is {}", role, variable->name, variable->type.dataType);
    }
  }

  std::string list;

 private:
  /// An op is listed once for each line, and stands for its gradient too.
  void note(const Node& node, std::string_view reason) {
    const Node& forward = node.traits.builtIn ? forwardNodeOf(node) : node;
    const std::string op = fmt::format("{}{}", forward.op->opName(), atLine(forward.site.location));
    if (noted_.insert(op).second)
      list += fmt::format("\n  {}, which {} (it makes {:?})", op, reason, forward.outputs.front()->name);
  }

  std::set<std::string> noted_;
};

}  // namespace

void requireExpressibleInC(const Program& program, const VariableList& feeds, const VariableList& outputs) {
  CRefusals refusals;
  refusals.searchEnds("feed", feeds);
  refusals.search(program);
  refusals.searchEnds("output", outputs);
  if (refusals.list.empty()) return;
  fail(
      "the plan holds what C source cannot express:{}\n"
      "It takes the built-in ops on real, integer and Bool types. It keeps no state, so feed it random "
      "numbers, "
      "and take a variable's new value as an output.",
      refusals.list);
}

}  // namespace dodiff::detail
