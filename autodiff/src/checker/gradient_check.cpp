// The whole model is compared first. Then each rule is checked alone, which names a wrong one, shows one that
// adds little to the whole, and finds the kinks that the whole does not show: relu(x) - relu(-x) is smooth at
// 0.

#include "dodiff/autodiff/gradient_check.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/ranges.h>

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "checker/rule_check.hpp"
#include "graph/body.hpp"
#include "linalg/errors/error_context.hpp"
#include "passes/lower.hpp"

namespace dodiff {

using namespace detail;

namespace {

constexpr int highestOrder = 8;

VariableList inputsOf(const SDVariable& y, const GradCheckOptions& options) {
  const Graph& graph = graphOf(y);
  const std::optional<SDVariables>& chosen = options.variables.list();
  if (chosen && chosen->empty()) fail("the list of variables to check is empty");
  VariableList inputs;
  for (const SDVariable& variable : chosen ? *chosen : checkedLeaves(y)) {
    Input(variable).requireType(types::differentiable);
    if (std::ranges::count(inputs, &graph.member(variable)) == 0) inputs.push_back(&graph.member(variable));
  }
  return inputs;
}

/// The inputs that a gradient reaches without a skipped rule.
VariableList reachable(VariableList inputs, const VariableList& results, const Inspector& inspector) {
  const VariableSet reached = parametersRead(
      {results, {inputs.begin(), inputs.end()}},
      [&](const Node& node, std::size_t i) { return carriesGradient(node, i) && !inspector.skips(node); });
  std::erase_if(inputs, [&](const Variable* input) { return !reached.contains(input); });
  return inputs;
}

/// The op whose rule has put a stopGradient in the way of a higher derivative.
const Node* stoppingRule(const GradientPaths& paths) {
  const auto found = std::ranges::find_if(
      paths.nodes, [](const Node* node) { return node->traits.stopsGradient && node->origin != nullptr; });
  return found == paths.nodes.end() ? nullptr : (*found)->origin;
}

double steepestOf(const Comparisons& comparisons) {
  double steepest = 0;
  for (const Comparison& each : comparisons) {
    if (each.verdict != Verdict::Kink) steepest = std::max(steepest, std::abs(each.data.symbolic));
  }
  return steepest;
}

/// Reads the whole model's comparisons in the light of the rules' own.
const Node* reconcile(Comparisons& whole, const RuleCheck& rules, const GradientPaths& paths,
                      const std::function<bool()>& disagreesNearby) {
  const bool disagrees = countOf(whole, Verdict::Wrong) != 0;
  if (rules.culprit != nullptr) {
    if (!disagrees) whole.insert(whole.end(), rules.comparisons.begin(), rules.comparisons.end());
    return rules.culprit;
  }
  if (whole.empty()) whole = rules.comparisons;
  if (const Node* stopping = stoppingRule(paths); stopping != nullptr && disagrees) return stopping;

  const bool hasKink = countOf(rules.comparisons, Verdict::Kink) != 0;
  const bool kinkExplains = hasKink && disagrees && !disagreesNearby();
  const double steepest = steepestOf(rules.comparisons);
  for (auto& [data, verdict, elements, mayShowPattern] : whole) {
    // Right rules that cancel leave their rounding.
    if (verdict == Verdict::Wrong && std::abs(data.symbolic - data.numerical) < 1e-12 * steepest)
      verdict = Verdict::Lost;
    // A first gradient that is not finite ruins training, whatever its excuse.
    if (verdict == Verdict::Wrong && kinkExplains && (data.order > 1 || std::isfinite(data.symbolic)))
      verdict = Verdict::Kink;
    if (verdict == Verdict::Lost && rules.allConclusive) verdict = hasKink ? Verdict::Kink : Verdict::Right;
  }
  // The model's directions may have met what the rule's own have missed.
  return paths.nodes.size() == 1 && countOf(whole, Verdict::Wrong) != 0 ? paths.nodes.front() : nullptr;
}

/// The variables that have no verdict, and whether most elements have none, at the first order with any such
/// gap.
std::vector<std::string> gapsOf(const Comparisons& comparisons) {
  struct Coverage {
    double judged = 0;
    double all = 0;
  };
  std::map<int, std::map<std::string, Coverage>> orders;
  for (const auto& [data, verdict, elements, mayShowPattern] : comparisons) {
    if (elements == 0) continue;
    Coverage& coverage = orders[data.order][data.variable];
    coverage.all += elements;
    coverage.judged += verdict == Verdict::Right || verdict == Verdict::Wrong ? elements : 0;
  }
  for (const auto& [order, variables] : orders) {
    std::vector<std::string> bare;
    Coverage total;
    for (const auto& [name, coverage] : variables) {
      if (coverage.judged == 0) bare.push_back(name);
      total = {total.judged + coverage.judged, total.all + coverage.all};
    }
    if (bare.empty() && 2 * total.judged >= total.all) continue;
    return {fmt::format("at order {}, {} a verdict; check at other values, or choose `variables`", order,
                        bare.empty() ? "fewer than half of the elements have"
                                     : fmt::format("no element of \"{}\" has", fmt::join(bare, "\", \"")))};
  }
  return {};
}

GradCheckFindings findingsOf(const Comparisons& comparisons) {
  Tally tally;
  for (const Comparison& each : comparisons) tally.add(each.data, each.verdict);
  GradCheckFindings found = tally.findings();
  if (!std::ranges::all_of(comparisons, &Comparison::mayShowPattern)) found.pattern.clear();
  return found;
}

NodeOrigin originOf(const Node& node) {
  return {std::string(node.op->opName()), node.outputs[0]->name, node.site.location};
}

/// An op that only a gradient rule adds is in the graph once that has been differentiated, so this comes
/// last.
void requireKnownOps(const Graph& graph, const std::vector<std::string>& names) {
  std::set<std::string_view> all;
  std::set<std::string_view> own;
  for (const auto& node : graph.nodes()) {
    all.insert(node->op->opName());
    if (!node->traits.builtIn) own.insert(node->op->opName());
  }
  for (const std::string& name : names) {
    if (all.contains(name)) continue;
    fail("`exempt` names \"{}\", but the graph has no op of that name; its {} are: {}", name,
         own.empty() ? "ops" : "own ops and custom gradients", fmt::join(own.empty() ? all : own, ", "));
  }
}

class Check {
 public:
  Check(Graph& graph, const GradCheckOptions& options)
      : evaluator_(graph, options.exempt), comparer_(evaluator_, options) {
    evaluator_.watchOutputs();
  }

  /// The inputs must not depend on each other, since each is cut from what made it.
  void add(ComparisonTask task) {
    const GradientPaths paths({task.results, {task.inputs.begin(), task.inputs.end()}}, task.inputs);
    for (const Node* node : paths.nodes) {
      // What the model's own stopGradient hides from the sweep is hidden from the differences too.
      if (node->traits.stopsGradient && node->origin == nullptr) evaluator_.hold(*node);
      if (evaluator_.skips(*node) && paths.varying.contains(node->outputs[0]))
        skipped_.emplace(node->op->opName());
    }
    if (!skipped_.empty()) task.inputs = reachable(task.inputs, task.results, evaluator_);
    Comparisons whole = task.inputs.empty() ? Comparisons() : comparer_.compare(task);
    const std::size_t mostFrames = countOf(whole, Verdict::Wrong) == 0 ? 4 : 512;
    const RuleCheck rules = checkRules(comparer_, task, paths, mostFrames);
    unsettled_.insert(unsettled_.end(), rules.unsettled.begin(), rules.unsettled.end());
    const Node* culprit = reconcile(whole, rules, paths, [&] { return disagreesNearby(task); });
    if (culprit_ == nullptr && rules.culprit != nullptr)
      culpritsPattern_ = findingsOf(rules.comparisons).pattern;
    if (culprit_ == nullptr) culprit_ = culprit;
    comparisons_.insert(comparisons_.end(), whole.begin(), whole.end());
  }

  GradCheckFindings findings() const {
    GradCheckFindings found = findingsOf(comparisons_);
    if (culprit_ != nullptr) found.pattern = culpritsPattern_;
    if (found.wrong == 0) found.gaps = gapsOf(comparisons_);
    if (found.wrong == 0 && !unsettled_.empty())
      found.gaps.push_back(gapOfLost(unsettled_.front().data, std::ssize(unsettled_)));
    if (culprit_ != nullptr) found.culprit = originOf(*culprit_);
    if (const Node* node = evaluator_.firstWithUnsetOutput()) found.unsetOutput = originOf(*node);
    const std::set<std::string> narrow = evaluator_.narrowOps();
    found.skippedOps.assign(skipped_.begin(), skipped_.end());
    found.float32Ops.assign(narrow.begin(), narrow.end());
    return found;
  }

 private:
  bool disagreesNearby(const ComparisonTask& task) {
    try {
      const Comparisons nearby = comparer_.compare(comparer_.nudged(task));
      return std::ranges::any_of(nearby, [](const Comparison& each) {
        return each.verdict == Verdict::Wrong && std::isfinite(each.data.symbolic);
      });
    } catch (const Error& error) {
      rethrowIfOutOfRoom(error);
      return false;  // the model is not defined there
    }
  }

  WideEvaluator evaluator_;
  Comparer comparer_;
  Comparisons comparisons_;
  Comparisons unsettled_;
  const Node* culprit_ = nullptr;
  std::string culpritsPattern_;  // which the other rules may hide in the whole
  std::set<std::string> skipped_;
};

/// The leaves are checked together, and each op's output on its own.
GradCheckFindings check(Graph& graph, ComparisonTask task, const GradCheckOptions& options) {
  std::vector<VariableList> groups(1);
  for (const Variable* input : task.inputs)
    (input->creator == nullptr ? groups.front() : groups.emplace_back()).push_back(input);
  Check all(graph, options);
  for (const VariableList& group : groups) {
    task.inputs = group;
    if (!group.empty()) all.add(task);
  }
  requireKnownOps(graph, options.exempt);
  return all.findings();
}

}  // namespace

GradCheckReport checkGradients(const Argument& y, const Arrays& feeds, const GradCheckOptions& options) {
  const CallSite site{"checkGradients", y.location()};
  const auto run = [&] {
    Input(y).requireType(types::differentiable);
    if (options.order < 1 || options.order > highestOrder)
      fail("the order must be from 1 to {}, not {}", highestOrder, options.order);
    toleranceOf(options, 0.5);
    Graph& graph = graphOf(y);
    const Transaction uncommitted(graph, site);
    ComparisonTask task{membersOf(graph, {y}), inputsOf(y, options), bindFeeds(graph, feeds), Scope::Model};
    if (options.training) bindTraining(graph, task.bindings);
    lower(graph, task.results, task.bindings);  // which refuses a wrong feed while it has its own type
    for (auto& [variable, array] : task.bindings) array = widened(array);
    return GradCheckReport(check(graph, task, options));
  };
  return located(site, run, Inner::Keep);
}

}  // namespace dodiff
