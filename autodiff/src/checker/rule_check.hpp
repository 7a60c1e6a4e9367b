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
  Comparisons unsettled;      // those of users' rules that are lost in rounding
  bool allConclusive = true;  // there are none, and no other rule's comparisons were mostly lost
};

/// Tries each rule in at most `mostFrames` of the runs of its body.
RuleCheck checkRules(Comparer& comparer, const ComparisonTask& whole, const GradientPaths& paths,
                     std::size_t mostFrames);

}  // namespace dodiff::detail
