#include "autodiff/region.hpp"

#include <algorithm>

#include "linalg/type_set.hpp"

namespace dodiff::detail {

std::vector<const Node*> nodesOf(const Region& region, const EdgeFilter& follows) {
  std::vector<const Node*> nodes;
  std::vector<bool> seen(region.results.empty() ? 0 : region.results.front()->graph->nodeCount());
  const auto visit = [&](const Variable* variable) {
    const Node* node = variable->creator;
    if (node == nullptr || seen[node->id] || region.parameters.contains(variable)) return;
    seen[node->id] = true;
    nodes.push_back(node);
  };
  std::ranges::for_each(region.results, visit);
  for (std::size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
    const Node& node = *nodes[next];
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (follows(node, i)) visit(node.inputs[i]);
    }
  }
  std::ranges::sort(nodes, {}, &Node::id);
  return nodes;
}

bool carriesGradient(const Node& node, std::size_t argument) {
  return !node.traits.stopsGradient && !node.traits.shapeOnly.has(argument) &&
         types::differentiable.has(node.inputs[argument]->type.dataType);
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

VariableList membersOf(const Graph& graph, const SDVariables& handles) {
  VariableList variables;
  for (const SDVariable& handle : handles) variables.push_back(&graph.member(handle));
  return variables;
}

}  // namespace dodiff::detail
