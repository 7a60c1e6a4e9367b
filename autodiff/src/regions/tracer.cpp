#include "regions/tracer.hpp"

#include <algorithm>
#include <utility>

#include "autodiff/nesting.hpp"
#include "autodiff/run_context.hpp"

namespace dodiff::detail {
namespace {

Graph& graphOfFirst(const CallSite& site, const SDVariables& anchors) {
  return *located(site, [&] {
    if (anchors.empty()) fail("it needs at least one variable to work on");
    return &graphOf(anchors.front());
  });
}

}  // namespace

Tracer::Tracer(const CallSite& site, const SDVariables& anchors)
    : site_(site),
      graph_(graphOfFirst(site, anchors)),
      transaction_(graph_),
      firstInside_(graph_.variables().size()),
      loopKey_(graph_.scope().loopKey, graph_.scope().loopKey),
      depth_(graph_.scope().tracerDepth, graph_.scope().tracerDepth + 1) {
  // The user's function may recurse, and never come to the node that would check its own depth.
  located(site_, [&] {
    requireNestingDepth(graph_.scope().tracerDepth);
    requireStackForBody();
  });
}

void Tracer::require(bool isGiven) const {
  if (!isGiven) located(site_, [] { fail("a function is empty"); });
}

void Tracer::openLoop() { graph_.scope().loopKey = graph_.addParameter({DataType::Int64, {}}); }

void Tracer::closeLoop(const VariableList& results, PassedList& state, VariableList& next) {
  const Variable* key = std::exchange(graph_.scope().loopKey, loopKey_.before());
  const VariableList taken = parametersOf(captured(results, {}));
  if (std::ranges::find(taken, key) == taken.end()) return;
  state.push_back({key, derivedKey(drawKey(graph_), KeyStep::Enter)});
  next.push_back(&graph_.member(derivedKey(Access::handle(*key), KeyStep::Advance)));
}

PassedList Tracer::pass(const SDVariables& arguments, bool byElement) {
  return located(site_, [&] {
    PassedList passed;
    for (const SDVariable& argument : arguments) {
      TensorType type = graph_.member(argument).type;
      if (byElement) {
        Input(argument, "sequence").requireRankAtLeast(1);
        type.shape = subShape(type.shape, 1, type.shape.rank());
      }
      passed.push_back({graph_.addParameter(type), argument});
    }
    return passed;
  });
}

PassedList Tracer::captured(const VariableList& results, const VariableList& parameters) const {
  return capturedBy({results, {parameters.begin(), parameters.end()}}, firstInside_);
}

PassedList Tracer::capturedWithInvariants(const VariableList& results, const VariableList& parameters) const {
  const VariableSet changing(parameters.begin(), parameters.end());
  const VariableList outside = parametersOf(captured(results, parameters));
  VariableSet invariant(outside.begin(), outside.end());
  Region body{results, invariant};
  body.parameters.insert(parameters.begin(), parameters.end());
  // Integers and Bools stay inside: they index, divide and guard, and a loop of no steps must not fail.
  const auto mayLeave = [&](const Variable* input) {
    return (invariant.contains(input) || input->kind == VariableType::Constant) &&
           types::differentiable.has(input->type.dataType);
  };
  for (const Node* node : nodesOf(body, everyEdge)) {
    const bool readsOutside =
        std::ranges::any_of(node->inputs, [&](const Variable* v) { return invariant.contains(v); });
    if (node->traits.pure && readsOutside && std::ranges::all_of(node->inputs, mayLeave))
      invariant.insert(node->outputs.begin(), node->outputs.end());
  }
  PassedList passed;
  const auto isOutside = [&](const Variable* v) { return invariant.contains(v) || changing.contains(v); };
  for (const Variable* variable : frontierOf(results, isOutside, everyEdge)) {
    if (invariant.contains(variable)) passed.push_back({variable, Access::handle(*variable)});
  }
  return passed;
}

}  // namespace dodiff::detail
