#include "sweep/chance_zeros.hpp"

#include <algorithm>
#include <map>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/rule_ops.hpp"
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
  // In forward mode an op's derivative takes two rules, where a loop's or a branch's takes one.
  const int spare = graph.scope().sweepRole == SweepRole::SecondOfForward ? 1 : 0;
  Sites sites;
  for (const auto& node : std::span(graph.nodes()).subspan(firstNode)) {
    int rules = node->traits.holdsRegion ? spare : 0;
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
  Moved(const std::vector<const Node*>& nodes, Sites sites, const VariableList& carried = {})
      : sites_(std::move(sites)), carried_(carried.begin(), carried.end()) {
    for (const Node* node : nodes) {
      if (const ScanOp* scan = node->traits.holdsRegion && sites_.contains(&forwardNodeOf(*node))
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
    if (!carried_.contains(nudged) || nudged->creator == nullptr) return StartRow::None;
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

  Sites sites_;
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

/// Twins have the singular points of their first, though only its rule has been applied.
Sites withTwins(Sites sites, const Twins& twins) {
  for (const auto& [twin, first] : twins.firsts().entries()) {
    if (first->creator != nullptr && sites.contains(first->creator))
      sites.emplace(twin->creator, sites.at(first->creator));
  }
  return sites;
}

SDVariables tried(const SDVariables& derivatives, const VariableSet& parameters, const Moved& moved,
                  const std::function<SDVariable(const Variable*)>& gap) {
  Graph& graph = graphOf(derivatives.front());
  const VariableList all = membersOf(graph, derivatives);
  VariableList results;
  std::ranges::copy_if(all, std::back_inserter(results),
                       [&](const Variable* v) { return moved.isComputed(v); });
  if (results.empty()) return derivatives;
  const Temporarily origin(graph.scope().origin, graph.scope().origin);
  VariableList nudges;
  for (const Variable* singular : moved.nudged()) {
    if (singular->creator != nullptr) graph.scope().origin = &forwardNodeOf(*singular->creator);
    nudges.push_back(
        &graph.member(nudged(Access::handle(*singular), gap(singular), moved.startOf(singular))));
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

}  // namespace

SDVariables guardedAgainstChanceZeros(const SDVariables& derivatives, const VariableSet& parameters,
                                      std::size_t firstNode, const Twins& twins) {
  if (derivatives.empty()) return {};
  const Graph& graph = graphOf(derivatives.front());
  if (graph.scope().sweepRole == SweepRole::FirstOfForward) return derivatives;
  Sites sites = sitesOfSweep(graph, firstNode);
  if (sites.empty()) return derivatives;

  // In a plain gradient, only a zero that arrives at the site matters, and only one that can move.
  const std::vector<const Node*> nodes = nodesOf({membersOf(graph, derivatives), parameters}, readsValue);
  const Moved byAll(nodes, withTwins(sites, twins));
  std::erase_if(sites, [&](const auto& site) { return site.second == 1 && !byAll.movesRuleOf(site.first); });
  return tried(derivatives, parameters, Moved(nodes, withTwins(sites, twins)), gapOf);
}

SDVariables guardedAcrossSteps(const SDVariables& derivatives, const VariableSet& parameters,
                               std::size_t firstNode, const VariableList& carries,
                               const SDVariable& started) {
  const Graph& graph = graphOf(started);
  if (sitesOfSweep(graph, firstNode).empty()) return derivatives;
  const auto gapOnceStarted = [&](const Variable* carry) {
    const SDVariable weight = inType(started, carry->type.dataType);
    return accumulate(chain(Access::handle(*carry), weight), accumulate(weight, scalarLike(weight, -1)));
  };
  const Moved moved(nodesOf({membersOf(graph, derivatives), parameters}, readsValue), {}, carries);
  return tried(derivatives, parameters, moved, gapOnceStarted);
}

}  // namespace dodiff::detail
