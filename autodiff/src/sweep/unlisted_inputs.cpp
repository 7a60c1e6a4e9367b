#include "autodiff/unlisted_inputs.hpp"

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

/// `asked` are the variables at which a gradient ends: the user's, and the parameters that stand for them.
void check(const Region& region, const VariableList& xs, VariableSet& asked) {
  const std::vector<const Node*> nodes = nodesOf(region, carriesGradient);
  for (const Node* node : nodes)
    requireUnpinned(*node, [&](const Variable* variable) { return asked.contains(variable); });
  const auto isPlain = [](const Node* node) { return node->traits.builtIn && !node->traits.holdsRegion; };
  if (std::ranges::all_of(nodes, isPlain)) return;
  const VariableSet dependents = dependentsOf(xs, nodes);
  for (const Node* node : nodes) {
    if (node->traits.isCustomGradient()) checkCustomGradient(*node, asked);
    const RegionOp* holder = controlFlowOf(*node);
    if (holder == nullptr) continue;
    const VariableList inside = chosen(
        holder->parameters(), holder->withCarriesThatDependOn(argumentsThatDependOn(*node, dependents)));
    for (const Variable* parameter : inside) {
      if (parameter->creator == nullptr) asked.insert(parameter);
    }
    check(holder->body(), inside, asked);
  }
}

}  // namespace

void requireListedInputs(const Region& region, const VariableList& xs) {
  VariableSet asked(xs.begin(), xs.end());
  check(region, xs, asked);
}

}  // namespace dodiff::detail
