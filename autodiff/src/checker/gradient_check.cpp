// The whole model is compared first. Then each rule is checked alone, which names a wrong one, shows one that
// adds little to the whole, and finds the kinks that the whole does not show: relu(x) - relu(-x) is smooth at
// 0.

#include "dodiff/autodiff/gradient_check.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "checker/rule_check.hpp"
#include "planner/lower.hpp"
#include "regions/body.hpp"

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
  double steepest = 0;
  for (const auto& [data, verdict] : rules.comparisons) {
    if (verdict != Verdict::Kink) steepest = std::max(steepest, std::abs(data.symbolic));
  }
  for (auto& [data, verdict] : whole) {
    // Right rules that cancel leave their rounding.
    if (verdict == Verdict::Wrong && std::abs(data.symbolic - data.numerical) < 1e-12 * steepest)
      verdict = Verdict::Lost;
    // A first gradient that is not finite ruins training, whatever its excuse.
    if (verdict == Verdict::Wrong && kinkExplains && (data.order > 1 || std::isfinite(data.symbolic)))
      verdict = Verdict::Kink;
    if (verdict == Verdict::Lost && rules.allConclusive) verdict = hasKink ? Verdict::Kink : Verdict::Right;
  }
  return nullptr;
}

GradCheckFindings findingsOf(Comparisons comparisons) {
  GradCheckFindings findings;
  findings.wrong = countOf(comparisons, Verdict::Wrong);
  findings.atKinks = countOf(comparisons, Verdict::Kink);
  findings.lostInRounding = countOf(comparisons, Verdict::Lost);
  std::erase_if(comparisons, [](const Comparison& each) {
    return each.verdict == Verdict::Kink || each.verdict == Verdict::Lost;
  });
  findings.checked = std::ssize(comparisons);

  const auto badness = [](const Comparison& each) {
    return std::tuple(each.data.wrong, std::isnan(each.data.error),
                      std::abs(each.data.symbolic - each.data.numerical));
  };
  const auto last = comparisons.begin() + std::min<std::ptrdiff_t>(10, findings.checked);
  std::partial_sort(comparisons.begin(), last, comparisons.end(),
                    [&](const Comparison& a, const Comparison& b) { return badness(a) > badness(b); });
  for (auto each = comparisons.begin(); each != last; ++each) findings.worst.push_back(each->data);
  return findings;
}

class Check {
 public:
  Check(Graph& graph, const GradCheckOptions& options)
      : evaluator_(graph, options.exempt), random_(options.seed) {}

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
    Comparisons whole =
        task.inputs.empty() ? Comparisons() : compareWithDifferences(evaluator_, task, random_);
    const std::size_t mostFrames = countOf(whole, Verdict::Wrong) == 0 ? 4 : 512;
    const RuleCheck rules = checkRules(evaluator_, task, paths, mostFrames, random_);
    const Node* culprit = reconcile(whole, rules, paths, [&] { return disagreesNearby(task); });
    if (culprit_ == nullptr) culprit_ = culprit;
    comparisons_.insert(comparisons_.end(), whole.begin(), whole.end());
  }

  GradCheckFindings findings() const {
    GradCheckFindings found = findingsOf(comparisons_);
    if (culprit_ != nullptr)
      found.culprit = {std::string(culprit_->op->opName()), culprit_->outputs[0]->name,
                       culprit_->site.location};
    const std::set<std::string> narrow = evaluator_.narrowOps();
    found.skippedOps.assign(skipped_.begin(), skipped_.end());
    found.float32Ops.assign(narrow.begin(), narrow.end());
    return found;
  }

 private:
  bool disagreesNearby(const ComparisonTask& task) {
    try {
      const Comparisons nearby =
          compareWithDifferences(evaluator_, nudged(evaluator_, task, random_), random_);
      return std::ranges::any_of(nearby, [](const Comparison& each) {
        return each.verdict == Verdict::Wrong && std::isfinite(each.data.symbolic);
      });
    } catch (const Error&) {
      return false;  // the model is not defined there
    }
  }

  WideEvaluator evaluator_;
  std::mt19937_64 random_;
  Comparisons comparisons_;
  const Node* culprit_ = nullptr;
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
  return all.findings();
}

}  // namespace

GradCheckReport checkGradients(const Argument& y, const Arrays& feeds, const GradCheckOptions& options) {
  const CallSite site{"checkGradients", y.location()};
  const auto run = [&] {
    Input(y).requireType(types::differentiable);
    if (options.order < 1 || options.order > highestOrder)
      fail("the order must be from 1 to {}, not {}", highestOrder, options.order);
    Graph& graph = graphOf(y);
    const Transaction uncommitted(graph, site);
    constexpr std::int64_t mostElements = 100;
    ComparisonTask task{membersOf(graph, {y}), inputsOf(y, options), bindFeeds(graph, feeds), options.order,
                        mostElements};
    if (options.training) bindTraining(graph, task.bindings);
    lower(graph, task.results, task.bindings);  // which refuses a wrong feed while it has its own type
    for (auto& [variable, array] : task.bindings) array = widened(array);
    return GradCheckReport(check(graph, task, options));
  };
  return located(site, run, Inner::Keep);
}

}  // namespace dodiff
