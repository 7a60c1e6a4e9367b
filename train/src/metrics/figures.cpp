#include "metrics/figures.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "autodiff/listed_variables.hpp"
#include "autodiff/wide_values.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail {
namespace {

using Parts = std::vector<Figures::Part>;

bool isScalar(const Variable* x) { return x->type.shape.rank() == 0; }

std::string_view opOf(const Variable* x) {
  return x->creator != nullptr && x->creator->traits.builtIn ? x->creator->op->opName() : "";
}

/// The variables that depend on a batch, if only on its shape.
VariableSet ofBatch(const VariableList& figures, const Arrays& feeds) {
  VariableSet found;
  const auto isOfBatch = [&](const Variable* v) {
    if (v->kind == VariableType::PlaceHolder && !feeds.contains(v->name)) found.insert(v);
    return found.contains(v);
  };
  for (const Node* node : nodesOf({figures}, [](const Node&, std::size_t) { return true; })) {
    if (std::ranges::count_if(node->inputs, isOfBatch) != 0)
      found.insert(node->outputs.begin(), node->outputs.end());
  }
  return found;
}

/// The terms that a scalar is the sum of, with their signs.
std::vector<std::pair<const Variable*, double>> termsOf(const Variable* figure) {
  constexpr std::size_t mostTerms = 64;  // an expression that shares its parts could have exponentially many
  std::vector<std::pair<const Variable*, double>> terms = {{figure, 1}};
  for (std::size_t i = 0; i < terms.size() && terms.size() < mostTerms;) {
    const auto [term, sign] = terms[i];
    if (opOf(term) != "add" && opOf(term) != "subtract") {
      ++i;
      continue;
    }
    terms[i].first = term->creator->inputs[0];
    terms.emplace_back(term->creator->inputs[1], opOf(term) == "add" ? sign : -sign);
  }
  return terms;
}

bool isQuotient(const Node* node) {
  const std::string_view op = opOf(node->outputs[0]);
  return op == "divide" || op == "chain_over" || op == "reciprocal";
}

bool isBranchWithQuotient(const Node& node) {
  if (opOf(node.outputs[0]) != "cond") return false;
  Region body{{}, {node.inputs.begin(), node.inputs.end()}};
  for (const char* branch : {"results", "otherResults"}) {
    std::ranges::copy(variablesAttribute(node.op->attributes(), branch, node.op->outputVariable()),
                      std::back_inserter(body.results));
  }
  return std::ranges::any_of(nodesOf(body, readsValue), isQuotient);
}

/// The op that gave a scalar its value, before any change of shape.
std::string_view sourceOf(const Variable* x) {
  while (opOf(x) == "squeeze" || opOf(x) == "reshape") x = x->creator->inputs[0];
  return opOf(x);
}

/// Scalar arithmetic on sums and means over the batch.
struct Formula {
  bool hasSum() const { return std::ranges::any_of(parts, &Figures::Part::isSum); }

  Parts parts;
  VariableList divisors;  // that depend on the batch; for a branch that divides, its condition
};

std::optional<Formula> formulaOf(const Variable* term, const VariableSet& varying) {
  Formula formula;
  VariableSet seen = {term};
  for (VariableList left = {term}; !left.empty();) {
    const Variable* x = left.back();
    left.pop_back();
    if (x->kind == VariableType::Constant) continue;
    if (const Node* node = x->creator; node != nullptr && std::ranges::all_of(node->inputs, isScalar)) {
      if ((isQuotient(node) || isBranchWithQuotient(*node)) && varying.contains(node->inputs.back()))
        formula.divisors.push_back(node->inputs.back());
      std::ranges::copy_if(node->inputs, std::back_inserter(left),
                           [&](const Variable* v) { return seen.insert(v).second; });
      continue;
    }
    const std::string_view op = sourceOf(x);
    const bool isSum = varying.contains(x) && (op == "reduce_sum" || op == "matmul" || op == "term_count");
    const bool isMean =
        (op == "reduce_mean" || !varying.contains(x)) && types::floating.has(x->type.dataType);
    if (!(isSum || isMean) || !types::real.has(x->type.dataType)) return std::nullopt;
    formula.parts.push_back({Access::handle(*x), isSum});
  }
  return formula;
}

/// The parts of a term that is a ratio. A sum that is divided by no other is none: it grows with the epoch.
std::optional<Parts> partsOfRatio(const Variable* term, const VariableSet& varying) {
  const std::optional<Formula> formula = formulaOf(term, varying);
  if (!formula) return std::nullopt;
  const auto suits = [&, hasSum = formula->hasSum()](const Variable* divisor) {
    return !hasSum || formulaOf(divisor, varying).value_or(Formula()).hasSum();
  };
  return std::ranges::any_of(formula->divisors, suits) ? std::optional(formula->parts) : std::nullopt;
}

}  // namespace

Figures::Figures(const SDVariables& figures, const Arrays& feeds)
    : count_(figures.size()), outputs_(figures) {
  const VariableList all = membersOf(graphOf(figures.front()), figures);
  const VariableSet varying = ofBatch(all, feeds);
  for (std::size_t figure = 0; figure < count_; ++figure) {
    if (!isScalar(all[figure]) || !types::floating.has(all[figure]->type.dataType)) continue;
    const auto terms = termsOf(all[figure]);
    if (std::ranges::none_of(terms,
                             [&](const auto& term) { return partsOfRatio(term.first, varying).has_value(); }))
      continue;
    for (const auto& [term, sign] : terms) {
      const Parts parts = partsOfRatio(term, varying).value_or(Parts{{Access::handle(*term), false}});
      terms_.push_back({figure, Access::handle(*term), sign, parts_.size(), parts_.size() + parts.size()});
      parts_.insert(parts_.end(), parts.begin(), parts.end());
    }
  }
  for (const Part& part : parts_) outputs_.push_back(part.variable);
}

Totals Figures::noTotals() const { return {std::vector<double>(count_), std::vector<double>(parts_.size())}; }

void Figures::add(Totals& totals, const Plan& plan, std::int64_t examples) const {
  const auto size = static_cast<double>(examples);
  int output = 0;
  for (double& sum : totals.sums) sum += size * meanOf(plan.output(output++));
  for (std::size_t i = 0; i < totals.terms.size(); ++i)
    totals.terms[i] += (parts_[i].isSum ? 1 : size) * meanOf(plan.output(output++));
  totals.examples += examples;
}

double Figures::valueOf(const Totals& totals, std::size_t figure) const {
  const auto examples = static_cast<double>(totals.examples);
  if (totals.terms.empty() || std::ranges::count(terms_, figure, &Term::figure) == 0)
    return totals.sums[figure] / examples;
  const auto lock = graphOf(outputs_.front()).lock();
  double value = 0;
  for (const Term& term : terms_) {
    if (term.figure != figure) continue;
    std::unordered_map<const Variable*, NDArray> values;
    for (std::size_t i = term.firstPart; i < term.endOfParts; ++i) {
      const auto& [variable, isSum] = parts_[i];
      const NDArray total = NDArray::scalar(totals.terms[i] / (isSum ? 1 : examples));
      values.emplace(&Access::variable(variable),
                     types::floating.has(variable.dataType()) ? total : total.castTo(variable.dataType()));
    }
    value += term.sign * evaluateWide({&Access::variable(term.variable)}, values, false).front().toDouble();
  }
  return value;
}

double meanOf(const NDArray& array) {
  return dispatch < types::real |
         types::boolean > (array.dataType(), [&]<class T>() {
           const std::span<const T> values = array.values<T>();
           return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
         });
}

}  // namespace dodiff::detail
