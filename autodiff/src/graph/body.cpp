#include "graph/body.hpp"

#include <algorithm>

namespace dodiff::detail {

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
                               variable != variable->graph->runContext().training;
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

}  // namespace dodiff::detail
