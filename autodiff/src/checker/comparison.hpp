// Comparing all of a region's symbolic derivatives with numerical ones.
#pragma once

#include "checker/tally.hpp"
#include "checker/wide_evaluator.hpp"

namespace dodiff::detail {

/// All the outputs' derivatives for one element of an input, or along one direction.
struct Comparison {
  GradComparison data;
  Verdict verdict;
  double elements = 0;         // how many of a variable's it stands for; none of an upstream gradient's
  bool mayShowPattern = true;  // its other wrong entries are off by the same factor, and none is complex
};
using Comparisons = std::vector<Comparison>;

std::int64_t countOf(const Comparisons& comparisons, Verdict verdict);

enum class Scope {
  Model,
  BuiltInRule,  // which the library's own tests have checked, so a few comparisons will do
  UsersRule,    // each output counts alone, and the gradient comes with both signs
};

struct ComparisonTask {
  VariableList results;
  VariableList inputs;
  Bindings bindings;  // wide; the variables are the region's parameters
  Scope scope;
};

class Comparer {
 public:
  Comparer(WideEvaluator& evaluator, const GradCheckOptions& options)
      : evaluator_(evaluator), options_(options), random_(options.seed) {}

  WideEvaluator& evaluator() const { return evaluator_; }

  /// Goes order by order, until one has something wrong. Adds nodes, so call it in a Transaction.
  Comparisons compare(ComparisonTask task);

  /// The task a short random way from its point, and so off any kink that the point is on.
  ComparisonTask nudged(ComparisonTask task);

 private:
  class Level;

  WideEvaluator& evaluator_;
  const GradCheckOptions& options_;
  std::mt19937_64 random_;

  /// The evaluator's work that is left for moving elements alone: a few seconds' worth. It is counted and not
  /// timed, so that a check always does the same.
  double modelBudget_ = 2e8;
  double rulesBudget_ = 1.5e9;
};

}  // namespace dodiff::detail
