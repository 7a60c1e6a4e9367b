#include "sweep/sweep.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "autodiff/checks.hpp"
#include "autodiff/gradient_rows.hpp"
#include "autodiff/hidden_inputs.hpp"
#include "autodiff/rule_ops.hpp"
#include "graph/inspector.hpp"
#include "linalg/errors/error_context.hpp"
#include "sweep/chance_zeros.hpp"
#include "sweep/linearity.hpp"
#include "sweep/twins.hpp"

namespace dodiff::detail {
namespace {

/// Sums that share terms could have exponentially many.
constexpr std::size_t mostTerms = 16;

class Sweep {
 public:
  Sweep(Graph& graph, Twins twins)
      : graph_(graph),
        twins_(std::move(twins)),
        prefix_(graph.scope().namePrefix, graph.scoped("grad/")),
        origin_(graph.scope().origin, graph.scope().origin) {}

  void run(const std::vector<const Node*>& nodes, const VariableList& results, const SDVariables& cotangents,
           const VariableList& xs) {
    dependents_ = dependentsOf(xs, nodes);
    gradients_.reserve(dependents_.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Variable* result = results[i];
      if (!types::differentiable.has(result->type.dataType)) continue;
      if (result->creator != nullptr) graph_.scope().origin = result->creator;
      add(result, cotangents.empty() ? onesLike(Access::handle(*result)) : cotangents[i]);
    }
    for (const Node* node : std::views::reverse(nodes)) passThrough(*node);
  }

  const Twins& twins() const { return twins_; }

  SDVariable gradientOf(const Variable* variable) const {
    const SDVariable* found = gradients_.find(variable);
    return found != nullptr ? *found : SDVariable();
  }

  SDVariable totalOf(const Variable* x) const {
    const SDVariable total = gradientOf(x);
    return total.empty() ? zerosLike(Access::handle(*x)) : twins_.marked(total);
  }

  /// x's gradient as a variable of its own, named after x. Rules often pass one variable on to several.
  SDVariable named(const SDVariable& total, const Variable* x) {
    SDVariable gradient = gradients_.contains(x) ? identityOf(total) : total;
    const std::string name = graph_.scoped(x->name);
    if (graph_.find(name) == nullptr) graph_.rename(Access::variable(gradient), name);
    return gradient;
  }

 private:
  void add(const Variable* variable, const SDVariable& gradient) {
    SDVariable& total = gradients_[twins_.firstOf(variable)];
    total = total.empty() ? gradient : accumulate(total, gradient);
  }

  void passThrough(const Node& node) {
    const ArgSet wanted = argumentsThatDependOn(node, dependents_);
    SDVariables upstream;
    upstream.reserve(node.outputs.size());
    for (const Variable* output : node.outputs) upstream.push_back(gradientOf(output));
    if (wanted.empty() || std::ranges::all_of(upstream, &SDVariable::empty)) return;
    if (graph_.scope().inspector != nullptr && graph_.scope().inspector->skips(node)) return;

    graph_.scope().origin = &node;
    const SDVariables gradients = applyRule(node, upstream, wanted);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].empty() && wanted.has(i))
        add(node.inputs[i], node.traits.builtIn ? gradients[i] : checkedOnceFed(node, i, gradients[i]));
    }
  }

  /// A user's rule may forget a sumTo that only the feeds will show to be needed.
  static SDVariable checkedOnceFed(const Node& node, std::size_t argument, const SDVariable& gradient) {
    return requireShapeOf(gradient, Access::handle(*node.inputs[argument]),
                          fmt::format("op {}'s gradient", node.op->opName()));
  }

  SDVariables applyRule(const Node& node, const SDVariables& upstream, const ArgSet& wanted) const {
    const auto context = [&] {
      return fmt::format("op {}, which made \"{}\"", node.op->opName(), node.outputs.front()->name);
    };
    return during(context, [&] {
      SDVariables gradients = Access::differentiate(*node.op, upstream, wanted);
      checkRule(node, gradients);
      if (!node.traits.builtIn && graph_.scope().sweepRole == SweepRole::FirstOfForward)
        requireNoOwnTerm(upstream, gradients, wanted);
      return gradients;
    });
  }

  void requireNoOwnTerm(const SDVariables& upstream, const SDVariables& gradients,
                        const ArgSet& wanted) const {
    VariableSet given;
    for (const SDVariable& each : upstream) {
      if (!each.empty()) given.insert(&graph_.member(each));
    }
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (wanted.has(i) && !gradients[i].empty() && addsOwnTerm(&graph_.member(gradients[i]), given))
        fail("its rule adds a term of its own, so it is not linear in its gradient, and has no forward mode");
    }
  }

  void checkRule(const Node& node, const SDVariables& gradients) const {
    if (gradients.size() != node.inputs.size()) {
      fail("doDiff returned {} gradients for {} arguments; return an empty SDVariable for one that has none",
           gradients.size(), node.inputs.size());
    }
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].empty() || !carriesGradient(node, i)) continue;
      const TensorType& given = graph_.member(gradients[i]).type;
      const TensorType& wanted = node.inputs[i]->type;
      if (!mayEqual(given, wanted)) {
        fail(
            "doDiff returned a gradient of type {} {} for \"{}\", which is {} {}; use sumTo, reshapeLike or "
            "cast",
            given.dataType, given.shape, node.inputs[i]->name, wanted.dataType, wanted.shape);
      }
    }
  }

  Graph& graph_;
  Twins twins_;
  VariableSet dependents_;
  Temporarily<std::string> prefix_;
  Temporarily<const Node*> origin_;
  VariableMap<SDVariable> gradients_;
};

/// A gradient as its terms that are in rows, and the others; or just itself, if it has none in rows.
struct Terms {
  Terms(const SDVariable& gradient, std::size_t firstNode) {
    for (const SDVariable& term : termsOf(gradient, firstNode)) {
      const std::vector<GradientRows> own = rowsOf(term, firstNode);
      inRows.insert(inRows.end(), own.begin(), own.end());
      if (own.empty()) whole.push_back(term);
    }
    if (inRows.empty()) whole = {gradient};
  }

  SDVariables whole;
  std::vector<GradientRows> inRows;
};

/// Of terms that are in rows, it is the rows that are guarded, so that they stay in rows.
SDVariables guardedByRows(SDVariables gradients, const VariableSet& parameters, std::size_t firstNode,
                          const Twins& twins) {
  std::vector<Terms> terms;
  SDVariables parts;
  for (const SDVariable& gradient : gradients) {
    std::ranges::copy(terms.emplace_back(gradient, firstNode).whole, std::back_inserter(parts));
    for (const GradientRows& term : terms.back().inRows) parts.push_back(term.rows());
  }
  const SDVariables guarded = guardedAgainstChanceZeros(parts, parameters, firstNode, twins);
  const auto variableOf = [](const SDVariable& handle) { return &Access::variable(handle); };
  if (std::ranges::equal(guarded, parts, {}, variableOf, variableOf)) return gradients;
  auto next = guarded.begin();
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    SDVariable total;
    const auto add = [&](const SDVariable& term) { total = total.empty() ? term : accumulate(total, term); };
    for (std::size_t n = 0; n < terms[i].whole.size(); ++n) add(*next++);
    for (const GradientRows& term : terms[i].inRows) add(term.addedTo(term.zeros(), term.indices(), *next++));
    gradients[i] = total;
  }
  return gradients;
}

}  // namespace

void requireDifferentiable(const Variable* variable) {
  if (!types::differentiable.has(variable->type.dataType)) {
    fail("\"{}\" is {}, and only floating and complex variables have derivatives; use cast", variable->name,
         variable->type.dataType);
  }
}

SDVariables termsOf(const SDVariable& gradient, std::size_t firstNode) {
  SDVariables terms;
  for (SDVariables left = {gradient}; !left.empty();) {
    const SDVariable next = left.back();
    left.pop_back();
    const Node* node = Access::variable(next).creator;
    const std::string_view opName =
        node != nullptr && node->id >= firstNode && node->traits.builtIn ? node->op->opName() : "";
    const bool isSum = opName == "accumulate" && terms.size() + left.size() < mostTerms;
    if (isSum || opName == "identity") {
      for (const SDVariable& argument : node->op->args()) left.push_back(argument);
    } else {
      terms.push_back(next);
    }
  }
  return terms;
}

SDVariables sweepBack(const std::vector<const Node*>& nodes, const VariableList& results,
                      const SDVariables& cotangents, const VariableList& xs) {
  Sweep sweep(*results.front()->graph, {});
  sweep.run(nodes, results, cotangents, xs);
  SDVariables gradients;
  for (const Variable* x : xs) gradients.push_back(sweep.gradientOf(x));
  return gradients;
}

SDVariables backpropagate(const Region& region, const SDVariables& cotangents, const VariableList& xs) {
  std::ranges::for_each(xs, requireDifferentiable);
  Graph& graph = *region.results.front()->graph;
  const std::size_t firstNode = graph.nodeCount();
  std::vector<const Node*> nodes = nodesOf(region, carriesGradient);
  if (region.parameters.empty()) requireNoHiddenInputs(region, xs, nodes);  // it looks into bodies itself
  Sweep sweep(graph, Twins(region, nodes, xs));
  if (!sweep.twins().empty()) nodes = nodesOf(region, readsValue);  // no gradient need lead to a first twin
  sweep.run(nodes, region.results, cotangents, xs);

  SDVariables gradients;
  for (const Variable* x : xs) gradients.push_back(sweep.totalOf(x));
  gradients = guardedByRows(gradients, region.parameters, firstNode, sweep.twins());
  for (std::size_t i = 0; i < xs.size(); ++i) gradients[i] = sweep.named(gradients[i], xs[i]);
  return gradients;
}

}  // namespace dodiff::detail
