// Comparing all of a region's symbolic derivatives with numerical ones.
#pragma once

#include <random>

#include "dodiff/autodiff/gradient_check.hpp"

#include "checker/finite_differences.hpp"
#include "checker/wide_evaluator.hpp"

namespace dodiff::detail {

struct Comparison {
  GradComparison data;
  Verdict verdict;
};
using Comparisons = std::vector<Comparison>;

std::int64_t countOf(const Comparisons& comparisons, Verdict verdict);

struct ComparisonTask {
  VariableList results;
  VariableList inputs;
  Bindings bindings;  // wide; the variables are the region's parameters
  int order;
  std::int64_t mostElements;  // a larger input is moved along random directions
  double sign = 1;            // of the random upstream gradients
};

/// The task a short random way from its point, and so off any kink that the point is on.
ComparisonTask nudged(WideEvaluator& evaluator, ComparisonTask task, std::mt19937_64& random);

/// Goes order by order, until one has something wrong. Adds nodes, so call it in a Transaction.
Comparisons compareWithDifferences(WideEvaluator& evaluator, ComparisonTask task, std::mt19937_64& random);

}  // namespace dodiff::detail
