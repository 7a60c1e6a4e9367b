#include "sweep/chance_zeros.hpp"

#include <algorithm>
#include <map>

#include "dodiff/autodiff/primitives.hpp"

#include "regions/trial.hpp"
#include "sweep/sweep_scope.hpp"

namespace dodiff::detail {
namespace {

struct ById {
  bool operator()(const Node* a, const Node* b) const { return a->id < b->id; }
};

/// Nodes with singular points, and how many gradient rules lie between each and the sweep's own nodes.
using Sites = std::map<const Node*, int, ById>;

Sites sitesOfSweep(const Graph& graph, std::size_t firstNode) {
  const int spare = SweepScope::roleIn(graph) == SweepRole::SecondOfForward ? 1 : 0;
  Sites sites;
  for (const auto& node : std::span(graph.nodes()).subspan(firstNode)) {
    int rules = 0;
    for (const Node* link = node->origin; link != nullptr; link = link->origin) ++rules;
    const Node& forward = forwardNodeOf(*node);
    const int order = forward.traits.singularity.order;
    if (order != 0 && rules - spare >= order) sites[&forward] = std::max(sites[&forward], rules);
  }
  return sites;
}

/// The variables whose values change in a trial.
class Moved {
 public:
  Moved(const std::vector<const Node*>& nodes, const Sites& sites) : sites_(sites) {
    for (const Node* node : nodes) {
      bool moves = false;
      for (std::size_t i = 0; i < node->inputs.size(); ++i) moves = movesThrough(*node, i) || moves;
      if (!moves) continue;
      computed_.insert(node->outputs.begin(), node->outputs.end());
      if (node->origin != nullptr) withMovedRules_.insert(&forwardNodeOf(*node));
    }
  }

  /// The sites' outputs that something follows from.
  const VariableList& nudged() const { return nudged_; }
  bool isComputed(const Variable* variable) const { return computed_.contains(variable); }
  bool movesRuleOf(const Node* site) const { return withMovedRules_.contains(site); }

 private:
  bool isSingular(const Variable* variable) const {
    const Node* site = variable->creator;
    return site != nullptr && sites_.contains(site) &&
           (site->traits.holdsRegion || variable == site->outputs[site->traits.singularity.output]);
  }

  bool movesThrough(const Node& node, std::size_t argument) {
    const Variable* input = node.inputs[argument];
    if (!mayOweGradient(node, argument) || (!node.traits.holdsRegion && isFlatIn(node, argument)))
      return false;
    if (!isSingular(input)) return computed_.contains(input);
    if (&forwardNodeOf(node) == input->creator) return false;  // the site's own slope
    if (seen_.insert(input).second) nudged_.push_back(input);
    return true;
  }

  const Sites& sites_;
  VariableList nudged_;
  VariableSet seen_, computed_;
  std::unordered_set<const Node*> withMovedRules_;
};

SDVariable gapOf(const Variable* singular) {
  const Node& site = *singular->creator;
  if (site.traits.singularity.gap == nullptr) return Access::handle(*singular);
  singular->graph->origin = &site;
  return cast(site.traits.singularity.gap(*site.op), singular->type.dataType);
}

}  // namespace

SDVariables guardedAgainstChanceZeros(const SDVariables& derivatives, const VariableSet& parameters,
                                      std::size_t firstNode) {
  if (derivatives.empty()) return {};
  Graph& graph = graphOf(derivatives.front());
  if (SweepScope::roleIn(graph) == SweepRole::FirstOfForward) return derivatives;
  Sites sites = sitesOfSweep(graph, firstNode);
  if (sites.empty()) return derivatives;

  // In a plain gradient, only a zero that arrives at the site matters, and only one that can move.
  const VariableList all = membersOf(graph, derivatives);
  const std::vector<const Node*> nodes = nodesOf({all, parameters}, readsValue);
  const Moved byAll(nodes, sites);
  std::erase_if(sites, [&](const auto& site) { return site.second == 1 && !byAll.movesRuleOf(site.first); });
  const Moved moved(nodes, sites);

  TrialSpec trial{.nudged = moved.nudged()};
  std::ranges::copy_if(all, std::back_inserter(trial.results),
                       [&](const Variable* v) { return moved.isComputed(v); });
  if (trial.results.empty()) return derivatives;
  const VariableSet nudged(trial.nudged.begin(), trial.nudged.end());
  const auto isOutside = [&](const Variable* v) { return nudged.contains(v) || !moved.isComputed(v); };
  trial.held = frontierOf(trial.results, isOutside, everyEdge);
  std::erase_if(trial.held, [&](const Variable* v) { return nudged.contains(v); });
  for (const Variable* singular : trial.nudged) trial.gaps.push_back(gapOf(singular));

  graph.origin = trial.nudged.front()->creator;
  const SDVariables outputs = addTrial(trial);
  SDVariables guarded;
  auto output = outputs.begin();
  for (const Variable* each : all)
    guarded.push_back(moved.isComputed(each) ? *output++ : Access::handle(*each));
  return guarded;
}

}  // namespace dodiff::detail
