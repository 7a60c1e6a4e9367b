#include "autodiff/region.hpp"

#include <algorithm>
#include <queue>

#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail {

std::vector<const Node*> nodesOf(const Region& region, const EdgeFilter& follows) {
  std::vector<const Node*> nodes;
  // Back from the newest node, so that a small body in a large graph costs little.
  std::size_t newest = 0;
  for (const Variable* result : region.results)
    newest = std::max(newest, result->creator == nullptr ? 0 : result->creator->id);
  std::vector<bool> seen;
  std::priority_queue<std::pair<std::size_t, const Node*>> unvisited;
  const auto visit = [&](const Variable* variable) {
    const Node* node = variable->creator;
    if (node == nullptr || region.parameters.contains(variable)) return;
    const std::size_t age = newest - node->id;
    if (age >= seen.size()) seen.resize(2 * age + 64);
    if (seen[age]) return;
    seen[age] = true;
    unvisited.emplace(node->id, node);
  };
  std::ranges::for_each(region.results, visit);
  // The newest first, which is the order of their memory and leaves nothing to sort.
  while (!unvisited.empty()) {
    const Node& node = *nodes.emplace_back(unvisited.top().second);
    unvisited.pop();
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (follows(node, i)) visit(node.inputs[i]);
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

bool carriesGradient(const Node& node, std::size_t argument) {
  return !node.traits.stopsGradient && !node.traits.bypassed.has(argument) && readsValue(node, argument) &&
         types::differentiable.has(node.inputs[argument]->type.dataType);
}

bool mayHaveSlope(const Node& node, std::size_t argument) {
  return (carriesGradient(node, argument) || (node.traits.isCustomGradient() && argument == 0)) &&
         (node.traits.holdsRegion || !isFlatIn(node, argument));
}

bool isFlatIn(const Node& node, std::size_t argument) {
  const bool givesWholeNumbers =
      !node.traits.holdsRegion && !types::differentiable.has(node.outputs.front()->type.dataType);
  return readsValue(node, argument) &&
         (node.traits.stopsGradient || node.traits.flat.has(argument) || givesWholeNumbers);
}

VariableSet dependentsOf(const VariableList& xs, const std::vector<const Node*>& nodes) {
  VariableSet dependents(xs.begin(), xs.end(), xs.size() + nodes.size());
  for (const Node* node : nodes) {
    if (!argumentsThatDependOn(*node, dependents).empty())
      dependents.insert(node->outputs.begin(), node->outputs.end());
  }
  return dependents;
}

ArgSet argumentsThatDependOn(const Node& node, const VariableSet& dependents) {
  ArgSet arguments;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (carriesGradient(node, i) && dependents.contains(node.inputs[i])) arguments.add(i);
  }
  return arguments;
}

bool meetsSingularOp(const Region& region) {
  return std::ranges::any_of(nodesOf(region, carriesGradient),
                             [](const Node* node) { return node->traits.singularity.order != 0; });
}

VariableList differentiableLeaves(const Region& region) {
  VariableList leaves;
  VariableSet seen;
  const auto visit = [&](const Variable* variable) {
    if (variable->creator == nullptr && seen.insert(variable).second) leaves.push_back(variable);
  };
  for (const Node* node : nodesOf(region, carriesGradient)) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (carriesGradient(*node, i)) visit(node->inputs[i]);
    }
  }
  std::ranges::for_each(region.results, visit);
  return leaves;
}

SDVariables checkedLeaves(const SDVariable& y) {
  SDVariables leaves;
  for (const Variable* leaf : differentiableLeaves({{&Access::variable(y)}})) {
    if (leaf->kind == VariableType::Variable || leaf->kind == VariableType::PlaceHolder)
      leaves.push_back(Access::handle(*leaf));
  }
  return leaves;
}

VariableList chosen(const VariableList& variables, const ArgSet& places) {
  VariableList some;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (places.has(i)) some.push_back(variables[i]);
  }
  return some;
}

ArgSet placesOfGiven(const SDVariables& handles) {
  ArgSet places;
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (!handles[i].empty()) places.add(i);
  }
  return places;
}

VariableList membersOf(const Graph& graph, const SDVariables& handles) {
  VariableList variables;
  for (const SDVariable& handle : handles) variables.push_back(&graph.member(handle));
  return variables;
}

}  // namespace dodiff::detail
