#include "solvers/chosen_variables.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_set>
#include <utility>

#include "autodiff/checks.hpp"
#include "autodiff/fingerprint.hpp"
#include "autodiff/hidden_inputs.hpp"
#include "autodiff/listed_variables.hpp"

namespace dodiff::detail {

void requireTrainable(const Graph& graph, const SDVariables& variables) {
  VariableSet seen;
  for (const Variable* variable : membersOf(graph, variables)) {
    if (variable->frozen) fail("\"{}\" is frozen; convertToVariable lets it be trained", variable->name);
    if (!isTrained(*variable)) fail("\"{}\" is not a var, so it cannot be trained", variable->name);
    if (!seen.insert(variable).second) fail("\"{}\" is among the variables twice", variable->name);
  }
}

SDVariables variablesToTrain(const SDVariable& loss, const VariableChoice& chosen) {
  Input(loss, "loss").requireType(types::floating);
  const Graph& graph = graphOf(loss);
  const Region region{membersOf(graph, {loss})};
  const VariableList reached = differentiableLeaves(region);
  if (const std::optional<SDVariables>& list = chosen.list()) {
    if (list->empty()) fail("the list of variables to train is empty");
    requireTrainable(graph, *list);
    requireNoHiddenInputs(region, membersOf(graph, *list));
    const VariableSet known(reached.begin(), reached.end());
    for (const Variable* variable : membersOf(graph, *list)) {
      if (known.contains(variable)) continue;
      fail(
          "no gradient flows from loss \"{}\" to \"{}\", so it would not be trained; leave it out of the "
          "variables",
          loss.name(), variable->name);
    }
    return *list;
  }

  VariableList all;
  for (const auto& variable : graph.variables()) {
    if (isTrained(*variable)) all.push_back(variable.get());
  }
  requireNoHiddenInputs(region, all);
  SDVariables variables;
  for (const Variable* leaf : reached) {
    if (isTrained(*leaf)) variables.push_back(Access::handle(*leaf));
  }
  if (variables.empty())
    fail("no gradient flows from loss \"{}\" to any var, so there is nothing to train", loss.name());
  return variables;
}

std::vector<const Node*> nodesBehind(const SDVariables& losses) {
  const Graph& graph = graphOf(losses.front());
  std::vector<const Node*> nodes;
  std::unordered_set<const Node*> seen;
  for (VariableList next = membersOf(graph, losses); !next.empty();) {
    for (const Node* node : nodesOf({std::exchange(next, {})}, readsValue)) {
      if (!seen.insert(node).second) continue;
      nodes.push_back(node);
      if (!node->traits.holdsRegion) continue;
      const Attributes attributes = node->op->attributes();
      for (const auto& [name, attribute] : attributes) {
        if (listsVariables(name))
          std::ranges::copy(variablesAttribute(attributes, name, losses.front()), std::back_inserter(next));
      }
    }
  }
  return nodes;
}

}  // namespace dodiff::detail
