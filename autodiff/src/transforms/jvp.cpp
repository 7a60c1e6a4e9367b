// Forward mode, from two reverse sweeps. The first makes J^T u for a stand-in u. That is linear in u, so its
// own vjp with respect to u, weighted by the tangent t, is J t, and does not read u.

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "dodiff/autodiff/gradients.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"
#include "sweep/linearity.hpp"
#include "sweep/sweep.hpp"

namespace dodiff {

using namespace detail;

namespace {

[[noreturn]] void failNotLinear(const Node& forward) {
  fail("the rule of op {}, which made \"{}\", is not linear in its gradient, so it has no forward mode",
       forward.op->opName(), forward.outputs.front()->name);
}

SDVariable sweepAs(SweepRole role, const Variable* y, const SDVariable& cotangent, const Variable* x) {
  const Temporarily inRole(y->graph->scope().sweepRole, role);
  return backpropagate({{y}}, {cotangent}, {x}).front();
}

/// The users' ops whose rules have added nodes from `first` on.
std::set<std::string_view> ownRulesSince(const Graph& graph, std::size_t first) {
  std::set<std::string_view> names;
  for (const auto& node : std::span(graph.nodes()).subspan(first)) {
    if (node->origin != nullptr && !node->origin->traits.builtIn) names.insert(node->origin->op->opName());
  }
  return names;
}

/// The rules of eigh and svd refuse a result that depends on the phase of a complex vector, but their
/// transposes cannot tell. So a vjp runs beside the product, with weights in which one phase's effects do not
/// cancel.
SDVariable unlessPhaseMatters(In product, const Variable* y, const Variable* x) {
  const auto hasFreePhase = [](const Node* node) { return node->traits.hasFreePhase; };
  if (std::ranges::none_of(nodesOf({{y}, {x}}, carriesGradient), hasFreePhase)) return product;
  const SDVariable checked = sweepAs(SweepRole::Reverse, y, accumulate(product, onesLike(product)), x);
  return unlessResidue(product, chain(checked, 0), {});
}

}  // namespace

SDVariable jvp(const Argument& y, const SDVariable& x, const SDVariable& tangent) {
  return build("jvp", y, [&] {
    Input(y).requireType(types::differentiable);
    const Graph& graph = graphOf(y);
    graph.member(x);
    Input(tangent, "tangent").requireSameTypeAs(Input(x));
    const SDVariable weights = requireShapeOf(tangent, x, "tangent");
    const SDVariable standIn = zerosLike(y);
    const Variable* u = &graph.member(standIn);
    const std::size_t firstSweep = graph.nodeCount();
    const SDVariable atZero = sweepAs(SweepRole::FirstOfForward, &graph.member(y), standIn, &graph.member(x));
    const Variable* transposed = &graph.member(atZero);
    if (const Node* flat = findReader(u, transposed, isFlatIn)) failNotLinear(*flat->origin);
    const std::set<std::string_view> ownRules = ownRulesSince(graph, firstSweep);

    const std::size_t secondSweep = graph.nodeCount();
    SDVariable product = sweepAs(SweepRole::SecondOfForward, transposed, weights, u);
    const auto isInSecondSweep = [&](const Node& node, std::size_t) { return node.id >= secondSweep; };
    if (const Node* curved = findReader(u, &graph.member(product), isInSecondSweep))
      failNotLinear(*curved->origin->origin);
    product = unlessPhaseMatters(product, &graph.member(y), &graph.member(x));
    if (ownRules.empty()) return product;

    // A term that the graph does not show, such as one inside a user's kernel, shows in J^T 0.
    return unlessResidue(
        product, atZero,
        fmt::format("the rule of op {} adds a term of its own to its gradient, so it has no forward mode",
                    fmt::join(ownRules, " or ")));
  });
}

}  // namespace dodiff
