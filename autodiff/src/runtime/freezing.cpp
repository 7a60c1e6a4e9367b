#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/premise.hpp"
#include "regions/region_op.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// A body holds its own constants, and no gradient leaves it for those.
void requireOutsideBodies(const Graph& graph, const Variable& constant) {
  for (const auto& node : graph.nodes()) {
    const auto* holder = regionOpOf(*node);
    if (holder == nullptr) continue;
    const Region body = holder->body();
    if (!body.parameters.contains(&constant) && parametersRead(body).contains(&constant)) {
      fail("\"{}\" is part of the body of \"{}\"; make it outside that body, or as a var", constant.name,
           node->outputs.front()->name);
    }
  }
}

Variable& varOrConstant(const Graph& graph, const SDVariable& handle) {
  const Variable& variable = graph.member(handle);
  if (variable.kind != VariableType::Variable && variable.kind != VariableType::Constant)
    fail("\"{}\" is neither a var nor a constant", variable.name);
  return Access::variable(handle);
}

}  // namespace

void SameDiff::convertToConstant(const Argument& variable) {
  const auto lock = graph().lock();
  located({"convertToConstant", variable.location()}, [&] {
    Variable& leaf = varOrConstant(*graph_, variable);
    leaf.frozen = leaf.kind == VariableType::Variable;
  });
}

void SameDiff::convertToVariable(const Argument& variable) {
  const auto lock = graph().lock();
  located({"convertToVariable", variable.location()}, [&] {
    Variable& leaf = varOrConstant(*graph_, variable);
    leaf.frozen = false;
    if (leaf.kind == VariableType::Variable) return;
    Input(variable).requireType(types::differentiable);
    requireOutsideBodies(*graph_, leaf);
    for (const auto& node : graph_->nodes())
      requireUnpinned(*node, [&](const Variable* each) { return each == &leaf; });
    leaf.value = leaf.value.dup();  // plans have folded the old one
    leaf.kind = VariableType::Variable;
    leaf.number.reset();
    if (graph_->plans()) graph_->plans()->clear();
  });
}

}  // namespace dodiff
