#include "sweep/chance_zeros.hpp"

#include <algorithm>
#include <map>

#include "dodiff/autodiff/primitives.hpp"

#include "primitives/nudge.hpp"
#include "regions/scan_op.hpp"
#include "regions/trial.hpp"

namespace dodiff::detail {
namespace {

struct ById {
  bool operator()(const Node* a, const Node* b) const { return a->id < b->id; }
};

/// Nodes with singular points, and how many gradient rules lie between each and the sweep's own nodes.
using Sites = std::map<const Node*, int, ById>;

Sites sitesOfSweep(const Graph& graph, std::size_t firstNode) {
  const int spare = graph.scope().sweepRole == SweepRole::SecondOfForward ? 1 : 0;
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

/// The scan that stores what a loop's steps took: the loop itself, or the one that a while loop's rule adds.
const ScanOp* storingScan(const Node& node) {
  const auto* scan = dynamic_cast<const ScanOp*>(node.op.get());
  if (scan == nullptr || node.origin == nullptr) return scan;
  return node.origin->op->opName() == "while_loop" && !scan->isReversed() ? scan : nullptr;
}

/// The variables whose values change in a trial.
class Moved {
 public:
  Moved(const std::vector<const Node*>& nodes, const Sites& sites) : sites_(sites) {
    for (const Node* node : nodes) {
      if (const ScanOp* scan = node->traits.holdsRegion && sites.contains(&forwardNodeOf(*node))
                                   ? storingScan(*node)
                                   : nullptr) {
        for (const Variable* stack : scan->carriesFromSingularOps()) carried_.insert(stack);
      }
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
  StartRow startOf(const Variable* nudged) const {
    if (!carried_.contains(nudged)) return StartRow::None;
    return storingScan(*nudged->creator)->isReversed() ? StartRow::Last : StartRow::First;
  }
  bool movesRuleOf(const Node* site) const { return withMovedRules_.contains(site); }

 private:
  bool isSingular(const Variable* variable) const {
    const Node* site = variable->creator;
    return site != nullptr && sites_.contains(site) &&
           (site->traits.holdsRegion || variable == site->outputs[site->traits.singularity.output]);
  }

  bool movesThrough(const Node& node, std::size_t argument) {
    const Variable* input = node.inputs[argument];
    if (!mayHaveSlope(node, argument)) return false;
    if (!carried_.contains(input)) {
      if (!isSingular(input)) return computed_.contains(input);
      if (&forwardNodeOf(node) == input->creator) return computed_.contains(input);  // its own slope
    }
    if (seen_.insert(input).second) nudged_.push_back(input);
    return true;
  }

  const Sites& sites_;
  VariableList nudged_;
  VariableSet carried_;  // by which one step of a loop can give the step before it a chance zero
  VariableSet seen_, computed_;
  std::unordered_set<const Node*> withMovedRules_;
};

/// A variable of its own, since the trial holds it while it may compute the singular one again.
SDVariable gapOf(const Variable* singular) {
  const Node& site = *singular->creator;
  if (site.traits.singularity.gap == nullptr) return identityOf(Access::handle(*singular));
  return identityOf(cast(site.traits.singularity.gap(*site.op), singular->type.dataType));
}

}  // namespace

SDVariables guardedAgainstChanceZeros(const SDVariables& derivatives, const VariableSet& parameters,
                                      std::size_t firstNode) {
  if (derivatives.empty()) return {};
  Graph& graph = graphOf(derivatives.front());
  if (graph.scope().sweepRole == SweepRole::FirstOfForward) return derivatives;
  Sites sites = sitesOfSweep(graph, firstNode);
  if (sites.empty()) return derivatives;

  // In a plain gradient, only a zero that arrives at the site matters, and only one that can move.
  const VariableList all = membersOf(graph, derivatives);
  const std::vector<const Node*> nodes = nodesOf({all, parameters}, readsValue);
  const Moved byAll(nodes, sites);
  std::erase_if(sites, [&](const auto& site) { return site.second == 1 && !byAll.movesRuleOf(site.first); });
  const Moved moved(nodes, sites);

  VariableList results;
  std::ranges::copy_if(all, std::back_inserter(results),
                       [&](const Variable* v) { return moved.isComputed(v); });
  if (results.empty()) return derivatives;
  VariableList nudges;
  for (const Variable* singular : moved.nudged()) {
    graph.scope().origin = &forwardNodeOf(*singular->creator);
    nudges.push_back(
        &graph.member(nudged(Access::handle(*singular), gapOf(singular), moved.startOf(singular))));
  }
  const auto isHeld = [&](const Variable* v) { return !moved.isComputed(v) || parameters.contains(v); };
  const SDVariables outputs =
      addTrial(results, nudges, frontierOf(joined(results, moved.nudged()), isHeld, everyEdge));
  SDVariables guarded;
  auto output = outputs.begin();
  for (const Variable* each : all)
    guarded.push_back(moved.isComputed(each) ? *output++ : Access::handle(*each));
  return guarded;
}

}  // namespace dodiff::detail
