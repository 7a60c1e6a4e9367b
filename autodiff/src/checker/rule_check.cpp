#include "checker/rule_check.hpp"

#include <algorithm>

#include "linalg/errors/error_context.hpp"
#include "regions/region_op.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

/// The node alone, with its arguments as they were in the frame.
ComparisonTask taskFor(const Node& node, const WideEvaluator::Frame& frame, const GradientPaths& paths) {
  ComparisonTask task{{}, {}, frame.bindings, node.traits.builtIn ? Scope::BuiltInRule : Scope::UsersRule};
  const ArgSet varying = argumentsThatDependOn(node, paths.varying);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Variable* input = node.inputs[i];
    const auto found = frame.arguments.find(input);
    // An argument that is read for a shape which the graph knows needs no value.
    if (found != frame.arguments.end() && !node.traits.bypassed.has(i) && needsArgument(node, i))
      task.bindings.insert(*found);
    if (varying.has(i) && std::ranges::count(task.inputs, input) == 0) task.inputs.push_back(input);
  }
  for (const Variable* output : node.outputs) {
    if (paths.reached.contains(output) && types::differentiable.has(output->type.dataType))
      task.results.push_back(output);
  }
  return task;
}

Comparisons compareRule(Comparer& comparer, const ComparisonTask& task) {
  const auto compare = [&](const ComparisonTask& each) {
    try {
      return comparer.compare(each);
    } catch (const Error& error) {
      rethrowIfOutOfRoom(error);
      // As where the model never uses an output whose gradient is singular.
      return Comparisons{{{}, Verdict::Kink}};
    }
  };
  Comparisons seen = compare(task);
  if (task.scope == Scope::BuiltInRule || countOf(seen, Verdict::Wrong) != 0 ||
      countOf(seen, Verdict::Kink) == 0)
    return seen;

  // A user's rule may be wrong beside a kink, or where one element on a kink spoils a direction.
  Comparisons again = compare(comparer.nudged(task));
  return countOf(again, Verdict::Wrong) != 0 ? again : seen;
}

}  // namespace

GradientPaths::GradientPaths(const Region& region, const VariableList& inputs)
    : varying(inputs.begin(), inputs.end()) {
  add(region);
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
}

void GradientPaths::add(const Region& region) {
  reached.insert(region.results.begin(), region.results.end());
  for (const Node* node : nodesOf(region, carriesGradient)) {
    const ArgSet wanted = argumentsThatDependOn(*node, varying);
    nodes.push_back(node);
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (carriesGradient(*node, i)) reached.insert(node->inputs[i]);
    }
    if (wanted.empty()) continue;
    varying.insert(node->outputs.begin(), node->outputs.end());
    if (const auto* holder = node->traits.solves ? nullptr : regionOpOf(*node)) {
      const VariableList inside = chosen(holder->parameters(), holder->withCarriesThatDependOn(wanted));
      varying.insert(inside.begin(), inside.end());
      add(holder->body());
    }
  }
}

RuleCheck checkRules(Comparer& comparer, const ComparisonTask& whole, const GradientPaths& paths,
                     std::size_t mostFrames) {
  WideEvaluator& evaluator = comparer.evaluator();
  const std::vector<WideEvaluator::Frame> frames =
      evaluator.framesOf(whole.results, whole.bindings, mostFrames);
  RuleCheck check;
  for (const Node* node : paths.nodes) {
    // A region's rule is the sweep over its nodes, and they have been checked.
    if (evaluator.skips(*node) || node->traits.holdsRegion || node->traits.hasFreePhase) continue;
    for (const WideEvaluator::Frame& frame : frames) {
      if (!frame.nodes.contains(node)) continue;
      const ComparisonTask task = taskFor(*node, frame, paths);
      if (task.inputs.empty() || task.results.empty()) continue;
      const Comparisons own = compareRule(comparer, task);
      if (countOf(own, Verdict::Wrong) != 0) return {node, own, {}, false};
      // Single precision loses small derivatives as a matter of course.
      if (task.scope == Scope::UsersRule && evaluator.narrowOps().empty()) {
        std::ranges::copy_if(own, std::back_inserter(check.unsettled),
                             [](const Comparison& each) { return each.verdict == Verdict::Lost; });
      }
      if (2 * countOf(own, Verdict::Lost) > std::ssize(own) || !check.unsettled.empty())
        check.allConclusive = false;
      check.comparisons.insert(check.comparisons.end(), own.begin(), own.end());
    }
  }
  return check;
}

}  // namespace dodiff::detail
