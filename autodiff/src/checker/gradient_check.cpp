#include "dodiff/autodiff/gradient_check.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/ranges.h>

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "checker/finite_differences.hpp"
#include "planner/evaluate.hpp"
#include "planner/lower.hpp"
#include "sweep/sweep.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// Binds variables to the values that they have now.
void hold(const Graph& graph, const VariableList& variables, Bindings& bindings) {
  const std::vector<NDArray> values = evaluateReference(graph, variables, bindings);
  for (std::size_t i = 0; i < variables.size(); ++i) bindings[variables[i]] = values[i];
}

/// Checks each node's rule alone, at the values that the node saw.
std::string findCulprit(Graph& graph, const std::vector<const Node*>& nodes, const VariableList& inputs,
                        const Bindings& feeds, const GradCheckOptions& options) {
  Bindings values = feeds;
  const VariableSet dependents = dependentsOf(inputs, nodes);
  for (const Node* node : nodes) {
    const ArgSet varying = argumentsThatDependOn(*node, dependents);
    if (varying.empty()) continue;
    hold(graph, node->inputs, values);
    Bindings bindings = feeds;
    VariableList arguments;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const Variable* input = node->inputs[i];
      if (!node->traits.bypassed.has(i)) bindings[input] = values.at(input);
      if (varying.has(i) && std::ranges::count(arguments, input) == 0) arguments.push_back(input);
    }
    VariableList results = node->outputs;
    std::erase_if(results,
                  [](const Variable* result) { return !types::differentiable.has(result->type.dataType); });
    if (!compareWithDifferences(graph, results, arguments, bindings, options).mismatches.empty()) {
      return std::string(node->op->opName());
    }
  }
  return {};
}

}  // namespace

GradCheckReport checkGradients(const Argument& y, const Arrays& feeds, const GradCheckOptions& options) {
  const CallSite site{"checkGradients", y.location()};
  located(site, [&] {
    Input(y).requireType(types::differentiable);
    if (options.order < 1) fail("the order must be at least 1, not {}", options.order);
  });
  Graph& graph = graphOf(y);
  const Transaction uncommitted(graph, site);
  const Region region{membersOf(graph, {y})};
  const std::vector<const Node*> nodes = nodesOf(region, carriesGradient);
  VariableList inputs = differentiableLeaves(region);
  std::erase_if(inputs, [](const Variable* leaf) {
    return leaf->kind != VariableType::Variable && leaf->kind != VariableType::PlaceHolder;
  });

  // What the model's own stopGradient hides from the sweep is hidden from the differences too.
  VariableList stopped;
  for (const Node* node : nodes) {
    if (node->traits.stopsGradient) stopped.push_back(node->outputs.front());
  }
  Bindings bindings = bindFeeds(graph, feeds);
  if (options.training) bindTraining(graph, bindings);
  hold(graph, stopped, bindings);

  GradCheckReport report;
  if (inputs.empty()) return report;
  Comparison comparison = compareWithDifferences(graph, region.results, inputs, bindings, options);
  report.checkedCount_ = comparison.checkedCount;
  report.inconclusiveCount_ = comparison.inconclusiveCount;
  report.mismatches_ = std::move(comparison.mismatches);
  if (!report.mismatches_.empty()) report.culprit_ = findCulprit(graph, nodes, inputs, bindings, options);
  return report;
}

std::ostream& operator<<(std::ostream& stream, const GradCheckReport& report) {
  const std::vector<GradMismatch>& mismatches = report.mismatches();
  if (mismatches.empty()) {
    stream << fmt::format("gradient check {}: {} derivatives agree",
                          report.passed() ? "passed" : "inconclusive", report.checkedCount());
    if (report.inconclusiveCount() != 0) {
      return stream << fmt::format(", and {} are lost in rounding (try Float64) or at a jump",
                                   report.inconclusiveCount());
    }
    return stream << (report.passed() ? "" : "; the result depends on no floating var or placeholder");
  }
  stream << fmt::format("gradient check failed at order {}: {} of {} derivatives disagree",
                        mismatches.front().order, mismatches.size(), report.checkedCount());
  if (!report.culprit().empty()) stream << "; the first wrong rule is that of op " << report.culprit();

  constexpr std::size_t mostShown = 8;
  stream << fmt::format("\n{:>14}  {:>14}  element", "symbolic", "numerical");
  for (const GradMismatch& each : std::span(mismatches).first(std::min(mismatches.size(), mostShown))) {
    stream << fmt::format("\n{:>14.7g}  {:>14.7g}  {}[{}]{}", each.symbolic, each.numerical, each.variable,
                          fmt::join(each.index, ", "), each.imaginary ? ", imaginary part" : "");
  }
  return stream;
}

}  // namespace dodiff
