#include <algorithm>

#include "dodiff/autodiff/transforms.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/premise.hpp"
#include "autodiff/rewriter.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/shape_rules.hpp"
#include "regions/region_op.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// The replacement, with each size that the ops after the original have counted on.
SDVariable fitted(const SDVariable& original, const SDVariable& replacement) {
  const Input given(replacement, "replacement");
  given.requireSameTypeAs(Input(original));
  given.requireShape(original.shape());
  if (isKnown(original.shape())) return requireShapeOf(replacement, original, "replacement");
  const auto isFixed = [](std::int64_t size, std::int64_t wanted) {
    return wanted == unknownSize || size == wanted;
  };
  if (!std::ranges::equal(replacement.shape(), original.shape(), isFixed)) {
    fail("{} has shape {}, which leaves open a size that \"{}\" {} fixes; reshape it", given,
         replacement.shape(), original.name(), original.shape());
  }
  return replacement;
}

/// The leaves that have a value only inside a loop or a rule.
VariableList loopVariablesOf(const VariableList& results) {
  VariableList leaves = frontierOf(results, [](const Variable*) { return false; }, everyEdge);
  std::erase_if(leaves, [](const Variable* leaf) { return leaf->kind != VariableType::Parameter; });
  return leaves;
}

/// Whether a sparsity pattern could have known the variable's value. A loop's state may start from constants.
bool mayBeKnown(const Variable* variable) {
  const auto isFixed = [](const Variable* leaf) {
    return isFixedConstant(*leaf) || leaf->kind == VariableType::Parameter;
  };
  return std::ranges::all_of(
      frontierOf({variable}, [](const Variable*) { return false; }, readsValue), isFixed);
}

/// Visits the nodes behind the results, and those in their bodies.
void forEachNodeOf(const Region& region, const std::function<void(const Node&)>& visit) {
  for (const Node* node : nodesOf(region, everyEdge)) {
    visit(*node);
    if (const RegionOp* holder = regionOpOf(*node)) forEachNodeOf(holder->body(), visit);
  }
}

void requireSamePatterns(const VariableList& outputs, const Replacements& replacements) {
  VariableSet known;
  for (const auto& [original, replacement] : replacements) {
    if (mayBeKnown(original)) known.insert(original);
  }
  if (known.empty()) return;
  const auto requireUnknown = [&](const Variable* variable) {
    if (known.contains(variable))
      fail("\"{}\" may have decided a sparsity pattern; substitute first, and then take the derivative",
           variable->name);
  };
  forEachNodeOf({outputs}, [&](const Node& premise) {
    if (!premise.traits.readsConstants) return;
    forEachNodeOf({{premise.inputs.back()}}, [&](const Node& node) {
      const RegionOp* holder = regionOpOf(node);
      std::ranges::for_each(
          joined<VariableList>(node.inputs, holder == nullptr ? VariableList() : holder->body().results),
          requireUnknown);
    });
  });
}

}  // namespace

SDVariables substitute(const SDVariables& outputs,
                       const std::vector<std::pair<SDVariable, SDVariable>>& pairs,
                       std::source_location location) {
  if (outputs.empty()) return {};
  return build("substitute", {outputs.front(), location}, [&] {
    const Graph& graph = graphOf(outputs.front());
    Replacements replacements;
    VariableSet seen;
    for (const auto& [original, replacement] : pairs) {
      const VariableList pair = membersOf(graph, {original, replacement});
      if (std::ranges::any_of(loopVariablesOf({pair[0]}), &Variable::wasEntry)) {
        fail(
            "\"{}\" belongs to one entry of a vmap, whose results no longer read it; substitute inside its "
            "function",
            original.name());
      }
      if (!seen.insert(pair[0]).second) fail("\"{}\" is replaced twice", original.name());
      if (pair[0] != pair[1]) replacements.emplace(pair[0], &graph.member(fitted(original, replacement)));
    }
    requireSamePatterns(membersOf(graph, outputs), replacements);
    const VariableList copies = rewrite(membersOf(graph, outputs), std::move(replacements));
    // While a body is being built, its variables are in scope.
    if (const VariableList strays = loopVariablesOf(copies);
        !strays.empty() && graph.scope().tracerDepth == 0 &&
        loopVariablesOf(membersOf(graph, outputs)).empty()) {
      fail(
          "a replacement reads \"{}\", which has a value only inside its loop, but stands for a variable "
          "outside it; "
          "a scan also computes outside what is the same in every step",
          strays.front()->name);
    }
    return handlesOf(copies);
  });
}

}  // namespace dodiff
