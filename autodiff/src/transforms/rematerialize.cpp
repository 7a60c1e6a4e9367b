// Rematerialisation is a call, since the gradient of a call computes its body again.

#include <algorithm>

#include "dodiff/autodiff/transforms.hpp"

#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/users_ops.hpp"
#include "regions/branch.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// Only the outermost plan tracks a state. So a node that would do it in the body has a twin outside, which
/// gives 1. A plan needs that wherever it needs a result that came through the node, or that result's
/// gradient.
SDVariable twinOf(const Node& track, const SDVariable& observed) {
  const DifferentialFunction& op = *track.op;
  return addNode(remadeOp(op, {scalarLike(observed, 1), op.arg(1), observed, op.arg(3)}, op.attributes()));
}

SDVariable needing(const SDVariable& one, const SDVariable& result) {
  if (types::differentiable.has(result.dataType())) return chain(result, inType(one, result.dataType()));
  return required(result, cast(one, DataType::Bool), {});
}

SDVariables calledWith(const VariableList& results, std::size_t firstInside) {
  const auto insideOf = [&](const VariableList& ends) {
    std::vector<const Node*> nodes = nodesOf({ends}, [&](const Node& node, std::size_t i) {
      return readsValue(node, i) && node.inputs[i]->id >= firstInside;
    });
    std::erase_if(nodes, [&](const Node* node) { return node->outputs[0]->id < firstInside; });
    return nodes;
  };
  Region body{results};
  PassedList gates;  // whether a layer is being trained is also for the outermost plan to say
  std::vector<const Node*> tracks;
  for (const Node* node : insideOf(results)) {
    if (node->traits.tracksState) body.results.push_back(tracks.emplace_back(node)->inputs[2]);
    if (!node->traits.gatesTraining) continue;
    gates.push_back({node->outputs[0], node->op->outputVariable()});
    body.parameters.insert(node->outputs[0]);
  }
  const PassedList passed = joined(gates, capturedBy(body, firstInside));
  if (passed.empty()) return handlesOf(results);  // constants have no gradient

  SDVariables outputs = addCall(passed, body.results);
  std::unordered_map<const Node*, SDVariable> twins;
  for (std::size_t i = 0; i < tracks.size(); ++i)
    twins[tracks[i]] = twinOf(*tracks[i], outputs[results.size() + i]);
  outputs.resize(results.size());
  for (std::size_t i = 0; i < results.size() && !twins.empty(); ++i) {
    for (const Node* node : insideOf({results[i]})) {
      if (twins.contains(node)) outputs[i] = needing(twins.at(node), outputs[i]);
    }
  }
  return outputs;
}

}  // namespace

SDVariables rematerialize(const std::function<SDVariables()>& f, std::source_location location) {
  const CallSite site{"rematerialize", location};
  if (!f) located(site, [] { fail("the function is empty"); });
  const std::uint64_t firstSerial = variablesMade();
  const SDVariables results = f();
  if (results.empty()) located(site, [] { fail("the function must return at least one variable"); });
  return build(site.function, {results.front(), location}, [&] {
    const Graph& graph = graphOf(results.front());
    const auto inside = std::ranges::lower_bound(graph.variables(), firstSerial, {}, &Variable::serial);
    return calledWith(membersOf(graph, results), inside - graph.variables().begin());
  });
}

}  // namespace dodiff
