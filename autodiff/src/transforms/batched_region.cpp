// A loop or a branch under vmap is another, whose body is batched. A scan's rows come before the batch:
//
//   for one entry      c [3]      xs [steps, 3]
//   for n entries      c [n, 3]   xs [steps, n, 3]

#include <algorithm>

#include "autodiff/users_ops.hpp"
#include "transforms/batcher.hpp"

namespace dodiff::detail {
namespace {

/// The batching of a node's bodies.
class BatchedBodies {
 public:
  /// A carry differs by entry if it comes to in any step.
  BatchedBodies(const RegionOp& op, const std::vector<Image>& arguments, const VariableList& nextCarries,
                const SDVariable& entries)
      : graph_(graphOf(entries)), entries_{graph_.addParameter(graph_.member(entries).type), entries} {
    for (std::size_t i = 0; i < op.parameters().size(); ++i) {
      if (arguments[i].isBatched) differing_.insert(op.parameters()[i]);
    }
    const std::vector<const Node*> nodes = nodesOf(op.body(), everyEdge);
    for (const Node* node : nodes) {
      if (hasUsersRule(*node)) differing_.insert(node->outputs.begin(), node->outputs.end());
    }
    for (bool grew = true; grew;) {
      for (const Node* node : nodes) passThrough(*node);
      grew = false;
      for (std::size_t i = 0; i < nextCarries.size(); ++i)
        grew = (differs(nextCarries[i]) && differing_.insert(op.parameters()[i]).second) || grew;
    }
  }

  /// Whether a variable of a body may differ by entry.
  bool differs(const Variable* variable) const { return differing_.contains(variable); }

  /// What the new node passes for a parameter, with the batch on this axis of its argument.
  Passed passed(const Variable* parameter, const Image& argument, int axis = 0) {
    if (!differs(parameter)) {
      shared_.insert(parameter);
      return {parameter, argument.variable};
    }
    const Shape shape = joined(std::vector{entries_.argument.shape()[0]}, parameter->type.shape);
    const Variable* taken = graph_.addParameter({parameter->type.dataType, shape});
    images_[parameter] = {Access::handle(*taken), true};
    return {taken, movedAxes(argument.stacked(entries_.argument), 0, 1, axis)};
  }

  /// It must also pass this.
  const Passed& entries() const { return entries_; }

  /// Once all parameters have been passed. `isBatched` says which results are to be.
  VariableList resultsOf(VariableList results, const ArgSet& isBatched) const {
    const SDVariable inside = Access::handle(*entries_.parameter);
    const std::vector<Image> images = batchedResults({results, shared_}, images_, inside);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = &graph_.member(isBatched.has(i) ? images[i].stacked(inside) : images[i].variable);
    return results;
  }

 private:
  void passThrough(const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (takesValue(node, i) && differs(node.inputs[i]))
        return differing_.insert(node.outputs.begin(), node.outputs.end());
    }
  }

  Graph& graph_;
  Passed entries_;
  VariableSet differing_;
  VariableSet shared_;  // the parameters that stay as they are
  Images images_;       // of the others
};

std::vector<Image> batchedControlFlow(const ControlFlowOp& op, const std::vector<Image>& arguments,
                                      const SDVariable& entries) {
  RegionParts parts = op.parts();
  const std::size_t carries = parts.carries.size();
  BatchedBodies bodies(
      op, arguments, {parts.bodies[0].begin(), parts.bodies[0].begin() + std::ssize(parts.carries)}, entries);
  if (!parts.control.empty() && arguments.back().isBatched) return {};
  if (!parts.condition.empty() && bodies.differs(parts.condition.front())) return {};

  if (!parts.control.empty()) parts.control = arguments.back().variable;
  auto argument = arguments.begin();
  for (PassedList* list : {&parts.carries, &parts.sequences, &parts.captures}) {
    for (Passed& each : *list)
      each = bodies.passed(each.parameter, *argument++, list == &parts.sequences ? 1 : 0);
  }
  parts.captures.push_back(bodies.entries());
  ArgSet isBatched;
  for (const VariableList& body : parts.bodies) {
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (bodies.differs(i < carries ? op.parameters()[i] : body[i])) isBatched.add(i);
    }
  }
  for (VariableList& body : parts.bodies) body = bodies.resultsOf(body, isBatched);
  parts.condition = bodies.resultsOf(parts.condition, {});

  std::vector<Image> outputs;
  for (const SDVariable& output : op.addWith(parts)) {
    const std::size_t i = outputs.size();
    const bool hasRows = isBatched.has(i) && parts.stacks && i >= carries;
    outputs.push_back({hasRows ? movedAxes(output, 1, 1, 0) : output, isBatched.has(i)});
  }
  return outputs;
}

/// One trial serves entries that share their singular points, as the directions of a Jacobian do.
std::vector<Image> batchedTrial(const Node& node, const std::vector<Image>& arguments,
                                const SDVariable& entries) {
  const RegionOp& op = *regionOpOf(node);
  BatchedBodies bodies(op, arguments, {}, entries);
  const VariableList results = op.body().results;
  const auto differs = [&](const Variable* variable) { return bodies.differs(variable); };
  if (std::ranges::any_of(std::span(results).subspan(node.outputs.size()), differs)) return {};

  PassedList passed;
  for (const Variable* parameter : op.parameters())
    passed.push_back(bodies.passed(parameter, arguments[passed.size()]));
  SDVariables first;
  ArgSet isBatched;
  for (const Image& result : std::span(arguments).subspan(passed.size())) {
    isBatched.add(first.size());
    first.push_back(result.stacked(entries));
  }
  passed.push_back(bodies.entries());
  const Attributes attributes = {{"parameters", variablesAttribute(parametersOf(passed))},
                                 {"results", variablesAttribute(bodies.resultsOf(results, isBatched))}};
  std::vector<Image> outputs;
  for (const SDVariable& output :
       addNode(remadeOp(op, joined(argumentsOf(passed), first), attributes)).creator()->outputVariables())
    outputs.push_back({output, true});
  return outputs;
}

}  // namespace

std::vector<Image> batchedRegion(const Node& node, const std::vector<Image>& arguments,
                                 const SDVariable& entries) {
  if (node.traits.solves) return {};  // each entry takes its own steps
  const ControlFlowOp* op = controlFlowOf(node);
  return op != nullptr ? batchedControlFlow(*op, arguments, entries) : batchedTrial(node, arguments, entries);
}

}  // namespace dodiff::detail
