// Forward mode, from two reverse sweeps. The first makes J^T u for a stand-in u. That is linear in u, so its
// own vjp with respect to u, weighted by the tangent t, is J t, and does not read u.

#include "dodiff/autodiff/gradients.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "sweep/sweep.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// The first node that `result` needs, and that takes a value which depends on u along an edge that is `odd`.
const Node* findReader(const Variable* u, const Variable* result, const EdgeFilter& odd) {
  VariableSet reached = {u};
  for (const Node* node : nodesOf({{result}, {u}}, readsValue)) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (!readsValue(*node, i) || !reached.contains(node->inputs[i])) continue;
      if (odd(*node, i)) return node;
      reached.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  return nullptr;
}

[[noreturn]] void failNotLinear(const Node& forward) {
  fail("the rule of op {}, which made \"{}\", is not linear in its gradient, so it has no forward mode",
       forward.op->opName(), forward.outputs.front()->name);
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
    const Variable* transposed =
        &graph.member(backpropagate({{&graph.member(y)}}, {standIn}, {&graph.member(x)}).front());
    if (const Node* flat = findReader(u, transposed, isFlatIn)) failNotLinear(*flat->origin);

    const std::size_t secondSweep = graph.nodeCount();
    SDVariable product = backpropagate({{transposed}}, {weights}, {u}).front();
    const auto isInSecondSweep = [&](const Node& node, std::size_t) { return node.id >= secondSweep; };
    if (const Node* curved = findReader(u, &graph.member(product), isInSecondSweep))
      failNotLinear(*curved->origin->origin);
    return product;
  });
}

}  // namespace dodiff
