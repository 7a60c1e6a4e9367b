#include "sweep/forward_sweep.hpp"

#include <algorithm>
#include <ranges>

#include "autodiff/hidden_inputs.hpp"
#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"
#include "sweep/chance_zeros.hpp"
#include "sweep/straight_tangents.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

class ForwardSweep {
 public:
  /// Keeps the nodes that a tangent may pass through, on its way to a result.
  ForwardSweep(const Region& region, const VariableList& xs) : nodes_(nodesOf(region, carriesGradient)) {
    const VariableSet dependents = dependentsOf(xs, nodes_);
    for (const Variable* result : region.results) lastReader_[result] = none;
    for (const Node*& node : std::views::reverse(nodes_)) {
      const ArgSet outputs = wantedOf(*node);
      ArgSet arguments = outputs.empty() ? ArgSet() : argumentsThatDependOn(*node, dependents);
      if (const ControlFlowOp* op = controlFlowOf(*node))
        arguments = arguments & op->argumentsBehind(outputs);
      for (const Variable* input : chosen(node->inputs, arguments)) lastReader_.emplace(input, node->id);
      if (arguments.empty()) node = nullptr;
    }
    std::erase(nodes_, nullptr);
  }

  void add(const Variable* variable, const SDVariable& tangent) {
    if (tangent.empty()) return;
    const auto [entry, first] = tangents_.emplace(variable, tangent);
    if (!first) entry->second = accumulate(entry->second, tangent);
  }

  void run() {
    std::vector<const Node*> straight;
    for (const Node* node : nodes_) {
      if (!node->traits.isControlFlow() && !node->traits.hasOwnTangents) {
        straight.push_back(node);
        continue;
      }
      passThrough(std::exchange(straight, {}));
      passThrough(*node);
    }
    passThrough(straight);
  }

  SDVariable tangentOf(const Variable* variable) const {
    const auto found = tangents_.find(variable);
    return found != tangents_.end() ? found->second : SDVariable();
  }

 private:
  ArgSet wantedOf(const Node& node) const {
    ArgSet wanted;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (lastReader_.contains(node.outputs[i]) && types::differentiable.has(node.outputs[i]->type.dataType))
        wanted.add(i);
    }
    return wanted;
  }

  /// One of the xs that these nodes make is both an input and a result, and so its tangents add up.
  void passThrough(const std::vector<const Node*>& straight) {
    VariableList inputs;
    VariableList results;
    SDVariables tangents;
    VariableSet seen;
    for (const Node* node : straight) {
      for (const Variable* each : joined<VariableList>(node->inputs, node->outputs)) {
        if (!tangents_.contains(each) || !seen.insert(each).second) continue;
        inputs.push_back(each);
        tangents.push_back(tangents_.at(each));
      }
      for (const Variable* output : chosen(node->outputs, wantedOf(*node))) {
        if (lastReader_.at(output) > straight.back()->id) results.push_back(output);
      }
    }
    if (inputs.empty() || results.empty()) return;
    const SDVariables products = straightTangents(straight, results, inputs, tangents);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!products[i].empty()) tangents_[results[i]] = products[i];
    }
  }

  void passThrough(const Node& node) {
    SDVariables tangents;
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      tangents.push_back(carriesGradient(node, i) ? tangentOf(node.inputs[i]) : SDVariable());
    const Temporarily origin(node.outputs[0]->graph->scope().origin, &node);
    const ControlFlowOp* op = controlFlowOf(node);
    if (op == nullptr && placesOfGiven(tangents).empty()) return;
    const SDVariables results = op != nullptr ? regionTangents(*op, tangents, wantedOf(node))
                                              : regionOpOf(node)->ownTangents(tangents);
    for (std::size_t i = 0; i < results.size(); ++i) add(node.outputs[i], results[i]);
  }

  std::vector<const Node*> nodes_;
  std::unordered_map<const Variable*, std::size_t> lastReader_;  // of the variables whose tangents are needed
  std::unordered_map<const Variable*, SDVariable> tangents_;
};

/// The rules of eigh and svd refuse a result that depends on the phase of a complex vector, but their
/// transposes cannot tell. So a vjp runs beside the product, with weights in which one phase's effects do not
/// cancel.
SDVariable unlessPhaseMatters(SDVariable product, const Region& region, const VariableList& xs) {
  const auto hasFreePhase = [](const Node* node) { return node->traits.hasFreePhase; };
  if (std::ranges::none_of(nodesOf(region, carriesGradient), hasFreePhase)) return product;
  const Temporarily role(graphOf(product).scope().sweepRole, SweepRole::Reverse);
  for (const SDVariable& checked : backpropagate(region, {accumulate(product, onesLike(product))}, xs))
    product = unlessResidue(product, chain(checked, 0), {});
  return product;
}

}  // namespace

SDVariables sweepForward(const Region& region, const VariableList& xs, const SDVariables& tangents) {
  Graph& graph = *region.results.front()->graph;
  const std::size_t firstNode = graph.nodeCount();
  ForwardSweep sweep(region, xs);
  for (std::size_t i = 0; i < xs.size(); ++i) sweep.add(xs[i], tangents[i]);
  sweep.run();
  SDVariables results;
  for (const Variable* result : region.results) {
    const SDVariable tangent = sweep.tangentOf(result);
    results.push_back(tangent.empty() ? zerosLike(Access::handle(*result)) : tangent);
  }
  return guardedAgainstChanceZeros(results, region.parameters, firstNode);
}

SDVariables pushForward(const Region& region, const VariableList& xs, const SDVariables& tangents) {
  std::ranges::for_each(xs, requireDifferentiable);
  if (region.parameters.empty()) requireNoHiddenInputs(region, xs);
  BuildScope& scope = region.results.front()->graph->scope();
  const Temporarily role(scope.sweepRole, SweepRole::SecondOfForward);
  SDVariables products = sweepForward(region, xs, tangents);
  for (std::size_t i = 0; i < products.size(); ++i)
    products[i] = identityOf(unlessPhaseMatters(products[i], {{region.results[i]}, region.parameters}, xs));
  return products;
}

}  // namespace dodiff::detail
