#include "autodiff/hidden_inputs.hpp"

#include <algorithm>

#include "autodiff/premise.hpp"
#include "regions/region_op.hpp"

namespace dodiff::detail {
namespace {

/// Its first argument is the value. The others whose values it reads are the listed inputs.
void checkCustomGradient(const Node& custom, const VariableSet& asked) {
  VariableSet listed;
  for (std::size_t i = 1; i < custom.inputs.size(); ++i) {
    if (readsValue(custom, i)) listed.insert(custom.inputs[i]);
  }
  const auto ends = [&](const Variable* v) { return listed.contains(v) || asked.contains(v); };
  for (const Variable* read : frontierOf({custom.inputs[0]}, ends, mayHaveSlope)) {
    if (listed.contains(read) || !asked.contains(read)) continue;
    fail(
        "the value of custom gradient \"{}\" depends on \"{}\", but not through the inputs that it lists, so "
        "its rule gives no gradient for that; list it, or put stopGradient around it in the value",
        custom.op->opName(), read->name);
  }
}

VariableSet reachedIn(const Region& region, const std::vector<const Node*>& nodes) {
  VariableSet reached(region.results.begin(), region.results.end());
  for (const Node* node : nodes) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (carriesGradient(*node, i)) reached.insert(node->inputs[i]);
    }
  }
  return reached;
}

/// A gradient passes through a body as a whole. So it would miss a variable inside, and the way from one
/// result of a call to another.
void checkBody(const Node& node, const VariableSet& asked, const VariableSet& reached) {
  const auto refuse = [&](const Variable* x) {
    fail("\"{}\" is made and used inside the body of \"{}\", where no derivative can stop; make it outside",
         x->name, node.outputs.front()->name);
  };
  const Region body = regionOpOf(node)->body();
  for (const Variable* x : reachedIn(body, nodesOf(body, carriesGradient))) {
    if (asked.contains(x) && !body.parameters.contains(x)) refuse(x);
  }
  for (std::size_t i = 0; i < node.outputs.size() && node.op->opName() == "call"; ++i) {
    if (!asked.contains(node.outputs[i])) continue;
    Region others{{}, body.parameters};
    for (std::size_t other = 0; other < node.outputs.size(); ++other) {
      if (other != i && reached.contains(node.outputs[other])) others.results.push_back(body.results[other]);
    }
    if (reachedIn(others, nodesOf(others, carriesGradient)).contains(body.results[i]))
      refuse(node.outputs[i]);
  }
}

/// `asked` are the variables at which a gradient ends: the user's, and the parameters that stand for them.
void check(const Region& region, const VariableList& xs, const std::vector<const Node*>& nodes,
           VariableSet& asked) {
  for (const Node* node : nodes)
    requireUnpinned(*node, [&](const Variable* variable) { return asked.contains(variable); });
  const auto isPlain = [](const Node* node) { return node->traits.builtIn && !node->traits.holdsRegion; };
  if (std::ranges::all_of(nodes, isPlain)) return;
  const VariableSet dependents = dependentsOf(xs, nodes);
  const VariableSet reached = reachedIn(region, nodes);
  for (const Node* node : nodes) {
    if (node->traits.isCustomGradient()) checkCustomGradient(*node, asked);
    if (node->traits.solves && node->origin == nullptr) checkBody(*node, asked, reached);
    const RegionOp* holder = controlFlowOf(*node);
    if (holder == nullptr) continue;
    if (node->origin == nullptr) checkBody(*node, asked, reached);
    const VariableList inside = chosen(
        holder->parameters(), holder->withCarriesThatDependOn(argumentsThatDependOn(*node, dependents)));
    for (const Variable* parameter : inside) {
      if (parameter->creator == nullptr) asked.insert(parameter);
    }
    check(holder->body(), inside, nodesOf(holder->body(), carriesGradient), asked);
  }
}

}  // namespace

void requireNoHiddenInputs(const Region& region, const VariableList& xs) {
  requireNoHiddenInputs(region, xs, nodesOf(region, carriesGradient));
}

void requireNoHiddenInputs(const Region& region, const VariableList& xs,
                           const std::vector<const Node*>& nodes) {
  VariableSet asked(xs.begin(), xs.end());
  check(region, xs, nodes, asked);
}

}  // namespace dodiff::detail
