// Checking each node's gradient rule alone, at the values that the node saw.
#pragma once

#include "checker/comparison.hpp"

namespace dodiff::detail {

/// The nodes that a gradient flows back through, inside regions too.
struct GradientPaths {
  GradientPaths(const Region& region, const VariableList& inputs);

  std::vector<const Node*> nodes;  // in the graph's order, so a region's before the node that holds it
  VariableSet varying;             // what depends on the inputs
  VariableSet reached;             // what a gradient flows to

 private:
  void add(const Region& region);
};

struct RuleCheck {
  const Node* culprit = nullptr;
  Comparisons comparisons;    // the culprit's, or if there is none, those of all
  bool allConclusive = true;  // no rule's comparisons were mostly lost in rounding
};

/// Tries each rule in at most `mostFrames` of the runs of its body.
RuleCheck checkRules(WideEvaluator& evaluator, const ComparisonTask& whole, const GradientPaths& paths,
                     std::size_t mostFrames, std::mt19937_64& random);

}  // namespace dodiff::detail
