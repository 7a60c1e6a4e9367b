#include "sweep/linearity.hpp"

#include <algorithm>

#include "regions/region_op.hpp"

namespace dodiff::detail {
namespace {

bool isZero(const Variable* variable) {
  return variable->kind == VariableType::Constant && variable->type.shape.rank() == 0 &&
         !variable->value.castTo(DataType::Bool).item<bool>();
}

VariableList valuesReadBy(const Node& node) {
  VariableList read;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (readsValue(node, i)) read.push_back(node.inputs[i]);
  }
  return read;
}

}  // namespace

const Node* findReader(const VariableList& sources, const VariableList& results, const EdgeFilter& odd) {
  VariableSet reached(sources.begin(), sources.end());
  const auto mayLeadToSource = [&](const Node& node, std::size_t i) {
    return readsValue(node, i) && node.inputs[i]->id > sources.front()->id;
  };
  for (const Node* node : nodesOf({results, reached}, mayLeadToSource)) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (!readsValue(*node, i) || !reached.contains(node->inputs[i])) continue;
      if (odd(*node, i)) return node;
      reached.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  return nullptr;
}

bool addsOwnTerm(const Variable* result, const VariableSet& gradients) {
  VariableSet reached = gradients;  // what may be 0 when they are
  const auto mayVanish = [&](const Variable* v) { return reached.contains(v) || isZero(v); };
  VariableSet fromGradients = gradients;
  for (const Node* node : nodesOf({{result}, gradients}, readsValue)) {
    const VariableList read = valuesReadBy(*node);
    if (std::ranges::any_of(read, mayVanish)) reached.insert(node->outputs.begin(), node->outputs.end());
    if (std::ranges::none_of(read, [&](const Variable* v) { return fromGradients.contains(v); })) continue;
    fromGradients.insert(node->outputs.begin(), node->outputs.end());

    const std::string_view opName = node->traits.builtIn ? node->op->opName() : "";
    if ((opName == "add" || opName == "subtract") && !std::ranges::all_of(read, mayVanish)) return true;
    if (opName != "call") continue;
    const RegionOp& call = *regionOpOf(*node);
    VariableSet inside;
    for (std::size_t i = 0; i < call.parameters().size(); ++i) {
      if (fromGradients.contains(node->inputs[i])) inside.insert(call.parameters()[i]);
    }
    const auto output = std::ranges::find(node->outputs, result);
    if (output != node->outputs.end())
      return addsOwnTerm(call.body().results[output - node->outputs.begin()], inside);
  }
  return !mayVanish(result);
}

}  // namespace dodiff::detail
