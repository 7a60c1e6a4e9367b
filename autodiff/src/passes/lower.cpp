#include "passes/lower.hpp"

#include <algorithm>
#include <utility>

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/run_context.hpp"
#include "graph/variable_map.hpp"
#include "linalg/array/array_access.hpp"
#include "passes/passes.hpp"
#include "primitives/nudge.hpp"

namespace dodiff::detail {
namespace {

using Source = Value::Source;

bool fits(const TensorType& actual, const TensorType& declared) {
  return isKnown(actual.shape) && mayEqual(actual, declared);
}

[[noreturn]] void failUnfed(const Variable& placeHolder) {
  if (placeHolder.kind == VariableType::Parameter) {
    fail("\"{}\" has a value only inside its loop or rule; return from there what you need outside",
         placeHolder.name);
  }
  fail("placeholder \"{}\" is not fed; it takes {} {}", placeHolder.name, placeHolder.type.dataType,
       placeHolder.type.shape);
}

class Lowering {
 public:
  Lowering(Program& program, const Bindings& bindings, bool training, const VariableList& written)
      : program_(program),
        bindings_(bindings),
        training_(training),
        written_(written.begin(), written.end()) {}

  ValueId valueOf(const Variable* variable) {
    if (const ValueId* found = ids_.find(variable)) return *found;
    return ids_[variable] = addLeaf(*variable);
  }

  void addInstructions(const std::vector<const Node*>& nodes) {
    program_.instructions.reserve(nodes.size());
    program_.values.reserve(2 * nodes.size());
    ids_.reserve(nodes.size() + nodes.size() / 4);
    for (const Node* node : nodes) addInstruction(*node);
  }

  /// A nudge among the results takes the place of its argument.
  void noteResult(const Variable* result) {
    const Node* node = result->creator;
    if (node != nullptr && isNudge(*node) && bindings_.contains(node->inputs[1]) &&
        !bindings_.contains(result))
      nudges_.emplace(node->inputs[0], node);
  }

  void addInstruction(const Node& node) {
    if (!nudges_.empty() && isNudge(node) && ids_.contains(node.outputs[0])) return;
    if (node.traits.gatesTraining && !bindings_.contains(node.outputs[0]) && !learns(node)) {
      const Variable* gate = node.outputs[0];
      ids_[gate] = program_.add({gate->type, Source::Constant, gate, NDArray::scalar(false)});
      return;
    }
    Instruction instruction{&node, {}, {}};
    std::vector<TensorType> inputTypes;
    inputTypes.reserve(node.inputs.size());
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Variable* input = node.inputs[i];
      const TensorType& type = inputTypes.emplace_back(needsArgument(node, i) ? typeOf(input) : input->type);
      instruction.inputs.add(node.traits.shapeOnly.has(i) ? program_.add({type, Source::ShapeOnly})
                                                          : valueOf(readBy(node, input)));
    }
    std::vector<TensorType> types;
    if (!keepsItsTypes(node)) {
      types = located(
          node.site, [&] { return outputTypes(node, inputTypes); },
          node.traits.holdsRegion ? Inner::Keep : Inner::Replace);
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      instruction.outputs.add(
          program_.add({types.empty() ? node.outputs[i]->type : types[i], Source::Computed}));
      if (!bindings_.contains(node.outputs[i])) ids_[node.outputs[i]] = instruction.outputs[i];
    }
    program_.instructions.push_back(std::move(instruction));
  }

  void addUpdate(const Variable* target, const Variable* value) {
    const TensorType type = typeOf(value);
    if (type != target->type) {
      fail("an update gives \"{}\", which is {} {}, the value \"{}\", which is {} {}", target->name,
           target->type.dataType, target->type.shape, value->name, type.dataType, type.shape);
    }
    program_.updates.push_back({valueOf(target), valueOf(value)});
  }

 private:
  /// Whether the plan trains any of the vars that decide a gate. One that writes no var may be computing
  /// gradients for its caller to apply, so there each var counts that is not frozen.
  bool learns(const Node& gate) const {
    const VariableList vars = varsDeciding(gate);
    return vars.empty() || std::ranges::any_of(vars, [&](const Variable* var) {
             return written_.empty() ? !var->frozen : written_.contains(var);
           });
  }

  const Variable* readBy(const Node& reader, const Variable* input) {
    const auto found = nudges_.find(input);
    if (found == nudges_.end() || isNudge(reader)) return input;
    const Node* maker = input->creator;
    if (&forwardNodeOf(reader) == maker && !maker->traits.holdsRegion) return input;
    addInstruction(*found->second);
    return found->second->outputs[0];
  }

  TensorType typeOf(const Variable* variable) {
    const ValueId id = valueOf(variable);
    return program_.values[id].type;
  }

  ValueId addLeaf(const Variable& variable) {
    if (const auto bound = bindings_.find(&variable); bound != bindings_.end()) {
      const TensorType type{bound->second.dataType(), bound->second.shape()};
      if (!fits(type, variable.type)) {
        fail("placeholder \"{}\" takes {} {}, but is fed {} {}", variable.name, variable.type.dataType,
             variable.type.shape, type.dataType, type.shape);
      }
      return program_.feeds.emplace_back(program_.add({type, Source::Fed, &variable, bound->second}));
    }
    if (variable.kind == VariableType::PlaceHolder || variable.kind == VariableType::Parameter) {
      if (!isKnown(variable.type.shape)) failUnfed(variable);
      return program_.add({variable.type, Source::Fed, &variable});  // an error only if something reads it
    }
    if (&variable == variable.graph->runContext().training)
      return program_.add({variable.type, Source::Constant, &variable, NDArray::scalar(training_)});
    const Source source = variable.kind == VariableType::Constant ? Source::Constant : Source::Stored;
    return program_.add({variable.type, source, &variable, variable.value});
  }

  /// Whether feeds can tell a built-in op nothing that it did not know when it was made.
  static bool keepsItsTypes(const Node& node) {
    const auto hasKnownShape = [](const Variable* variable) { return isKnown(variable->type.shape); };
    return node.traits.builtIn && !node.traits.holdsRegion &&
           std::ranges::all_of(node.inputs, hasKnownShape) &&
           std::ranges::all_of(node.outputs, hasKnownShape);
  }

  static std::vector<TensorType> outputTypes(const Node& node, const std::vector<TensorType>& inputs) {
    std::vector<TensorType> types = node.op->calculateOutputTypes(inputs);
    if (!std::ranges::equal(types, node.outputs, fits, {}, &Variable::type)) {
      fail(
          "given known shapes, calculateOutputTypes must return known shapes that agree with those it "
          "returned when \"{}\" was made",
          node.outputs.front()->name);
    }
    return types;
  }

  Program& program_;
  const Bindings& bindings_;
  bool training_;
  VariableSet written_;
  std::unordered_map<const Variable*, const Node*> nudges_;  // by their arguments
  VariableMap<ValueId> ids_;
};

void requireFeeds(const Program& program) {
  const std::vector<std::size_t> readers = program.readerCounts();
  for (ValueId id = 0; id < program.values.size(); ++id) {
    const Value& value = program.values[id];
    if (readers[id] != 0 && value.source == Source::Fed && !value.array) failUnfed(*value.variable);
  }
}

/// Adds the updates of the instructions that track a state. Where several track one, each goes on from the
/// last.
void updateTrackedStates(Program& program) {
  const std::ptrdiff_t given = std::ssize(program.updates);
  for (Instruction& instruction : program.instructions) {
    if (!instruction.node->traits.tracksState) continue;
    if (program.values[instruction.inputs.back()].source == Source::Constant) continue;  // its gate is shut
    const ValueId state = instruction.inputs[1];
    const Variable& variable = *instruction.node->inputs[1];
    const auto earlier = std::ranges::find(program.updates, state, &Program::Assignment::target);
    if (!isWritable(variable) || earlier < program.updates.begin() + given)
      fail("a training plan tracks \"{}\", which must be a state that no update writes", variable.name);
    if (earlier == program.updates.end()) {
      program.updates.push_back({state, instruction.outputs[1]});
    } else {
      instruction.inputs[1] = std::exchange(earlier->value, instruction.outputs[1]);
    }
  }
}

VariableList targetsOf(const Graph& graph, const std::vector<Update>& updates) {
  VariableList targets;
  VariableSet seen;
  for (const Update& update : updates) {
    const Variable& target = graph.member(update.variable);
    if (!isWritable(target)) fail("an update writes \"{}\", which is not a var or a state", target.name);
    if (target.frozen)
      fail("an update writes \"{}\", which is frozen; thaw it with convertToVariable", target.name);
    if (!seen.insert(&target).second) fail("two updates write \"{}\"; combine them into one", target.name);
    targets.push_back(&target);
  }
  return targets;
}

}  // namespace

const Variable& placeHolderNamed(const Graph& graph, const std::string& name) {
  const Variable& variable = graph.named(name);
  if (variable.kind != VariableType::PlaceHolder) fail("\"{}\" is fed, but is not a placeholder", name);
  return variable;
}

Bindings bindFeeds(const Graph& graph, const Arrays& feeds) {
  Bindings bindings;
  for (const auto& [name, array] : feeds) bindings.emplace(&placeHolderNamed(graph, name), array);
  return bindings;
}

Bindings bindTypes(const VariableList& parameters, std::span<const TensorType> types) {
  Bindings bindings;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    bindings.emplace(parameters[i], withoutData(types[i].shape, types[i].dataType));
  }
  return bindings;
}

void bindTraining(const Graph& graph, Bindings& bindings) {
  if (graph.runContext().training != nullptr)
    bindings.emplace(graph.runContext().training, NDArray::scalar(true));
}

VariableList varsWrittenBy(const Graph& graph, const std::vector<Update>& updates) {
  VariableList vars = targetsOf(graph, updates);
  std::erase_if(vars, [](const Variable* target) { return target->kind != VariableType::Variable; });
  return vars;
}

Program lower(const Graph& graph, const VariableList& outputs, const Bindings& bindings,
              const std::vector<Update>& updates, bool training) {
  const VariableList targets = targetsOf(graph, updates);
  Region region{outputs};
  for (const Update& update : updates) region.results.push_back(&graph.member(update.value));
  for (const auto& [variable, array] : bindings) region.parameters.insert(variable);

  Program program;
  program.checksNonFinite = graph.checksNonFinite();
  Lowering lowering(program, bindings, training, varsWrittenBy(graph, updates));
  for (const Variable* output : outputs) lowering.noteResult(output);
  lowering.addInstructions(nodesOf(region, needsArgument));
  for (const Variable* output : outputs) program.outputs.push_back(lowering.valueOf(output));
  for (std::size_t i = 0; i < targets.size(); ++i)
    lowering.addUpdate(targets[i], region.results[outputs.size() + i]);
  dropDeadCode(program);  // what was lowered for its shape alone
  requireFeeds(program);
  if (training) updateTrackedStates(program);
  return program;
}

}  // namespace dodiff::detail
