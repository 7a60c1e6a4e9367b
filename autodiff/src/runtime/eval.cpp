// The calls that compute variables at once, by a cached plan.

#include <algorithm>

#include "dodiff/autodiff/same_diff.hpp"

#include "autodiff/build.hpp"
#include "autodiff/plan_cache.hpp"
#include "linalg/errors/error_context.hpp"
#include "linalg/errors/fail.hpp"
#include "passes/lower.hpp"
#include "runtime/compile.hpp"
#include "sweep/sweep.hpp"

namespace dodiff {

using detail::Access;
using detail::fail;
using detail::Graph;
using detail::VariableList;

namespace {

/// Whether it takes so little that a call of eval would never gain the time that native code takes to write.
bool isBrief(const detail::Program& program) {
  constexpr std::int64_t perInstruction = 256, most = 1 << 16;  // in elements
  std::int64_t work = 0;
  for (const detail::Instruction& instruction : program.instructions) {
    work += perInstruction + program.values[instruction.outputs[0]].type.shape.elementCount();
    const detail::OpTraits& traits = instruction.node->traits;
    if (traits.isControlFlow() || traits.solves || work > most) return false;
  }
  return true;
}

/// Gives arrays that the caller owns. It holds the graph's lock, but not while it computes.
std::vector<NDArray> compute(Graph& graph, const VariableList& outputs, const Arrays& feeds) {
  return detail::reportingLackOfMemory([&] {
    auto lock = graph.lock();
    detail::PlanCache& cache = detail::GraphPlans::of(graph).evals;
    auto loan = cache.take(graph, outputs, feeds, [&](const detail::Bindings& bindings) {
      detail::Program program = lower(graph, outputs, bindings);
      program.passes.native = !isBrief(program);
      return Access::unowningPlan(compiled(std::move(program)));
    });
    lock.unlock();

    detail::Executable& executable = Access::executable(loan.plan());
    executable.run(nullptr);
    std::vector<NDArray> arrays;
    for (const NDArray& output : executable.outputs()) arrays.push_back(output.dup());

    lock.lock();
    cache.putBack(std::move(loan));
    return arrays;
  });
}

VariableList variablesNamed(const Graph& graph, const std::vector<std::string>& names) {
  const auto lock = graph.lock();
  VariableList variables;
  for (const std::string& name : names) variables.push_back(&graph.named(name));
  return variables;
}

Arrays byName(const std::vector<std::string>& names, const std::vector<NDArray>& arrays) {
  Arrays named;
  for (std::size_t i = 0; i < names.size(); ++i) named.emplace(names[i], arrays[i]);
  return named;
}

Arrays gradientsOfLoss(Graph& graph, const Arrays& feeds, const std::vector<std::string>& names) {
  const detail::CallSite site{"calculateGradients"};
  const VariableList xs = variablesNamed(graph, names);
  auto& known = graph.lossGradients();
  auto lock = graph.lock();
  if (graph.losses().empty()) fail("calculateGradients: there is no loss; call setLossVariables first");

  if (std::ranges::all_of(xs, [&](const detail::Variable* x) { return known.contains(x); })) {
    VariableList gradients;
    for (const detail::Variable* x : xs) gradients.push_back(&Access::variable(known.at(x)));
    lock.unlock();
    return byName(names, compute(graph, gradients, feeds));
  }

  // The new nodes stay only if they can be evaluated.
  detail::Transaction transaction(graph, site);
  const SDVariables gradients = detail::located(
      site, [&] { return detail::backpropagate({membersOf(graph, graph.losses())}, {}, xs); });
  Arrays arrays = byName(names, compute(graph, membersOf(graph, gradients), feeds));
  for (std::size_t i = 0; i < xs.size(); ++i) known[xs[i]] = gradients[i];
  transaction.commit();
  return arrays;
}

}  // namespace

NDArray SDVariable::eval(const Arrays& feeds) const {
  return compute(detail::graphOf(*this), {&Access::variable(*this)}, feeds).front();
}

std::vector<NDArray> evaluate(const SDVariables& variables, const Arrays& feeds) {
  if (variables.empty()) return {};
  detail::Graph& graph = detail::graphOf(variables.front());
  return compute(graph, membersOf(graph, variables), feeds);
}

Arrays SameDiff::output(const Arrays& feeds, const std::vector<std::string>& names) const {
  return detail::reportingLackOfMemory(
      [&] { return byName(names, compute(graph(), variablesNamed(graph(), names), feeds)); });
}

Arrays SameDiff::calculateGradients(const Arrays& feeds, const std::vector<std::string>& names) {
  return detail::reportingLackOfMemory([&] { return gradientsOfLoss(graph(), feeds, names); });
}

}  // namespace dodiff
