#include "regions/body.hpp"

#include <algorithm>
#include <utility>

#include "autodiff/run_context.hpp"

namespace dodiff::detail {
namespace {

/// The variables at which a walk back from the results ends: those outside, and leaves.
VariableList frontierOf(const VariableList& results, const std::function<bool(const Variable*)>& isOutside,
                        const EdgeFilter& follows) {
  VariableList frontier;
  VariableSet seen;
  const auto ends = [&](const Variable* variable) {
    if (variable->creator != nullptr && !isOutside(variable)) return false;
    if (seen.insert(variable).second) frontier.push_back(variable);
    return true;
  };
  Region inside{results};
  std::erase_if(inside.results, ends);
  nodesOf(inside, [&](const Node& node, std::size_t i) { return follows(node, i) && !ends(node.inputs[i]); });
  return frontier;
}

/// A body also takes what gives only its shape: a gradient of the region may read its value.
bool everyEdge(const Node& /*node*/, std::size_t /*argument*/) { return true; }

Graph& graphOfFirst(const CallSite& site, const SDVariables& anchors) {
  return *located(site, [&] {
    if (anchors.empty()) fail("it needs at least one variable to work on");
    return &graphOf(anchors.front());
  });
}

}  // namespace

VariableList parametersOf(const PassedList& passed) {
  VariableList parameters;
  for (const Passed& each : passed) parameters.push_back(each.parameter);
  return parameters;
}

SDVariables argumentsOf(const PassedList& passed) {
  SDVariables arguments;
  for (const Passed& each : passed) arguments.push_back(each.argument);
  return arguments;
}

SDVariables handlesOf(const VariableList& variables) {
  SDVariables handles;
  for (const Variable* variable : variables) handles.push_back(Access::handle(*variable));
  return handles;
}

VariableSet parametersRead(const Region& region, const EdgeFilter& follows) {
  const VariableList read =
      frontierOf(region.results, [&](const Variable* v) { return region.parameters.contains(v); }, follows);
  return {read.begin(), read.end()};
}

PassedList capturedBy(const Region& region, std::size_t firstInside) {
  const auto isOutside = [&](const Variable* v) {
    return v->id < firstInside || region.parameters.contains(v);
  };
  PassedList captured;
  for (const Variable* variable : frontierOf(region.results, isOutside, everyEdge)) {
    // Only the outermost plan knows the training flag's value.
    const bool isOwnConstant = variable->kind == VariableType::Constant && !isOutside(variable) &&
                               variable != variable->graph->training;
    if (!isOwnConstant && !region.parameters.contains(variable))
      captured.push_back({variable, Access::handle(*variable)});
  }
  return captured;
}

Attribute variablesAttribute(const VariableList& variables) {
  std::vector<std::int64_t> ids;
  for (const Variable* variable : variables) ids.push_back(static_cast<std::int64_t>(variable->id));
  return ids;
}

VariableList variablesAttribute(const Attributes& attributes, const std::string& name,
                                const SDVariable& anchor) {
  const Graph& graph = graphOf(anchor);
  const auto lock = graph.lock();
  VariableList variables;
  for (const std::int64_t id : attribute<std::vector<std::int64_t>>(attributes, name)) {
    if (id < 0 || id >= std::ssize(graph.variables()))
      fail("attribute \"{}\" names no variable with {}", name, id);
    variables.push_back(graph.variables()[id].get());
  }
  return variables;
}

void checkPredicate(const Input& predicate) {
  predicate.requireType(types::boolean);
  predicate.requireRank(0);
}

void checkCarried(const VariableList& returned, std::span<const TensorType> returnedTypes,
                  std::span<const TensorType> taken) {
  for (std::size_t i = 0; i < taken.size(); ++i) {
    if (!mayEqual(returnedTypes[i], taken[i])) {
      fail("the body takes variable {} of its state as {} {}, but returns \"{}\", which is {} {}", i,
           taken[i].dataType, taken[i].shape, returned[i]->name, returnedTypes[i].dataType,
           returnedTypes[i].shape);
    }
  }
}

Tracer::Tracer(const CallSite& site, const SDVariables& anchors)
    : site_(site),
      graph_(graphOfFirst(site, anchors)),
      transaction_(graph_),
      firstInside_(graph_.variables().size()),
      outerKey_(graph_.loopKey) {}

Tracer::~Tracer() { graph_.loopKey = outerKey_; }

void Tracer::openLoop() { graph_.loopKey = graph_.addParameter({DataType::Int64, {}}); }

void Tracer::closeLoop(const VariableList& results, PassedList& state, VariableList& next) {
  const Variable* key = std::exchange(graph_.loopKey, outerKey_);
  const VariableList taken = parametersOf(captured(results, {}));
  if (std::ranges::find(taken, key) == taken.end()) return;
  state.push_back({key, derivedKey(drawKey(graph_), KeyStep::Enter)});
  next.push_back(&graph_.member(derivedKey(Access::handle(*key), KeyStep::Advance)));
}

PassedList Tracer::pass(const SDVariables& arguments, bool byElement) {
  return located(site_, [&] {
    PassedList passed;
    for (const SDVariable& argument : arguments) {
      TensorType type = graph_.member(argument).type;
      if (byElement) {
        Input(argument, "sequence").requireRankAtLeast(1);
        type.shape = subShape(type.shape, 1, type.shape.rank());
      }
      passed.push_back({graph_.addParameter(type), argument});
    }
    return passed;
  });
}

PassedList Tracer::captured(const VariableList& results, const VariableList& parameters) const {
  return capturedBy({results, {parameters.begin(), parameters.end()}}, firstInside_);
}

PassedList Tracer::capturedWithInvariants(const VariableList& results, const VariableList& parameters) const {
  const VariableSet changing(parameters.begin(), parameters.end());
  const VariableList outside = parametersOf(captured(results, parameters));
  VariableSet invariant(outside.begin(), outside.end());
  Region body{results, invariant};
  body.parameters.insert(parameters.begin(), parameters.end());
  // Integers and Bools stay inside: they index, divide and guard, and a loop of no steps must not fail.
  const auto mayLeave = [&](const Variable* input) {
    return (invariant.contains(input) || input->kind == VariableType::Constant) &&
           types::differentiable.has(input->type.dataType);
  };
  for (const Node* node : nodesOf(body, everyEdge)) {
    const bool readsOutside =
        std::ranges::any_of(node->inputs, [&](const Variable* v) { return invariant.contains(v); });
    if (node->traits.pure && readsOutside && std::ranges::all_of(node->inputs, mayLeave))
      invariant.insert(node->outputs.begin(), node->outputs.end());
  }
  PassedList passed;
  const auto isOutside = [&](const Variable* v) { return invariant.contains(v) || changing.contains(v); };
  for (const Variable* variable : frontierOf(results, isOutside, everyEdge)) {
    if (invariant.contains(variable)) passed.push_back({variable, Access::handle(*variable)});
  }
  return passed;
}

}  // namespace dodiff::detail
