// A region is the unit that the sweep, the planner and the checker work on.
#pragma once

#include <cstddef>
#include <functional>
#include <unordered_set>
#include <vector>

#include "autodiff/graph.hpp"
#include "linalg/array/shape_rules.hpp"

namespace dodiff::detail {

using VariableList = std::vector<const Variable*>;
using VariableSet = std::unordered_set<const Variable*, ByAddress>;

/// Arrays for placeholders, or for any variables that are to be a region's parameters.
using Bindings = std::unordered_map<const Variable*, NDArray>;

/// The part of a graph that computes `results`, going back as far as `parameters` or else the leaves.
/// Regions share their graph's nodes, so differentiating one makes another without copying any.
struct Region {
  VariableList results;
  VariableSet parameters = {};
};

/// Whether to go back from a node through one of its arguments.
using EdgeFilter = std::function<bool(const Node& node, std::size_t argument)>;

/// The region's nodes, each after those that it reads.
std::vector<const Node*> nodesOf(const Region& region, const EdgeFilter& follows);

/// Whether the node reads the argument's value, and not just its shape.
inline bool readsValue(const Node& node, std::size_t argument) {
  return !node.traits.shapeOnly.has(argument);
}

/// Whether planning needs the argument: for its value, or because only that will tell its shape.
inline bool needsArgument(const Node& node, std::size_t argument) {
  return readsValue(node, argument) || !isKnown(node.inputs[argument]->type.shape);
}

/// Whether a gradient can flow back along an edge.
bool carriesGradient(const Node& node, std::size_t argument);

/// Whether the node's value can have a slope in the argument. That includes the value of a custom gradient,
/// which may read what its rule leaves out.
bool mayHaveSlope(const Node& node, std::size_t argument);

/// Whether the argument's value matters to the node in a way that its gradient does not show.
bool isFlatIn(const Node& node, std::size_t argument);

/// `xs`, and the variables among the outputs of `nodes` that a gradient can flow back to them from.
VariableSet dependentsOf(const VariableList& xs, const std::vector<const Node*>& nodes);

/// The node's arguments that are among `dependents`, and that a gradient can flow back to.
ArgSet argumentsThatDependOn(const Node& node, const VariableSet& dependents);

/// Whether a gradient of the results flows back through an op that has a singular point.
bool meetsSingularOp(const Region& region);

/// The leaves that a gradient can flow back to, in the order that the region first reads them.
VariableList differentiableLeaves(const Region& region);

/// Those of y that the gradient checker takes by default: the vars and the placeholders.
SDVariables checkedLeaves(const SDVariable& y);

/// The variables whose places are in the set.
VariableList chosen(const VariableList& variables, const ArgSet& places);

/// The places of the handles that are not empty.
ArgSet placesOfGiven(const SDVariables& handles);

/// Throws unless all are of `graph`.
VariableList membersOf(const Graph& graph, const SDVariables& handles);

}  // namespace dodiff::detail
