#include "sweep/straight_tangents.hpp"

#include <set>

#include <fmt/ranges.h>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/required.hpp"
#include "graph/body.hpp"
#include "sweep/linearity.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

[[noreturn]] void failNotLinear(const Node& forward) {
  fail("the rule of op {}, which made \"{}\", is not linear in its gradient, so it has no forward mode",
       forward.op->opName(), forward.outputs.front()->name);
}

VariableList givenMembers(const Graph& graph, SDVariables handles) {
  std::erase_if(handles, [](const SDVariable& each) { return each.empty(); });
  return membersOf(graph, handles);
}

/// The users' ops whose rules have added these nodes.
std::set<std::string_view> ownRulesAmong(const std::vector<const Node*>& nodes) {
  std::set<std::string_view> names;
  for (const Node* node : nodes) {
    if (node->origin != nullptr && !node->origin->traits.builtIn) names.insert(node->origin->op->opName());
  }
  return names;
}

/// A term that the graph does not show, such as one inside a user's kernel, shows in J^T 0.
void requireZeros(const VariableList& atZero, const std::set<std::string_view>& rules,
                  SDVariables& products) {
  const std::string message =
      fmt::format("the rule of op {} adds a term of its own to its gradient, so it has no forward mode",
                  fmt::join(rules, " or "));
  SDVariable zero = scalarLike(Access::handle(*atZero.front()), 0);
  for (const Variable* each : atZero) zero = unlessResidue(zero, Access::handle(*each), message);
  for (SDVariable& product : products) {
    if (!product.empty()) product = unlessResidue(product, zero, {});
  }
}

}  // namespace

SDVariables straightTangents(const std::vector<const Node*>& nodes, const VariableList& results,
                             const VariableList& xs, const SDVariables& tangents) {
  Graph& graph = *results.front()->graph;
  SDVariables standIns;
  for (const Variable* result : results) standIns.push_back(zerosLike(Access::handle(*result)));
  const VariableList us = membersOf(graph, standIns);

  const Temporarily role(graph.scope().sweepRole, SweepRole::FirstOfForward);
  const std::size_t firstSweep = graph.nodeCount();
  const SDVariables atZero = sweepBack(nodes, results, standIns, xs);
  const VariableList transposed = givenMembers(graph, atZero);
  if (transposed.empty()) return SDVariables(results.size());
  if (const Node* flat = findReader(us, transposed, isFlatIn)) failNotLinear(*flat->origin);
  std::vector<const Node*> ofRules;
  for (const auto& node : std::span(graph.nodes()).subspan(firstSweep)) ofRules.push_back(node.get());

  graph.scope().sweepRole = SweepRole::SecondOfForward;
  const std::size_t secondSweep = graph.nodeCount();
  SDVariables weights;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (!atZero[i].empty()) weights.push_back(tangents[i]);
  }
  SDVariables products = sweepBack(ofRules, transposed, weights, us);
  const auto isInSecondSweep = [&](const Node& node, std::size_t) { return node.id >= secondSweep; };
  if (const Node* curved = findReader(us, givenMembers(graph, products), isInSecondSweep))
    failNotLinear(*curved->origin->origin);

  if (const auto rules = ownRulesAmong(ofRules); !rules.empty()) requireZeros(transposed, rules, products);
  return products;
}

}  // namespace dodiff::detail
