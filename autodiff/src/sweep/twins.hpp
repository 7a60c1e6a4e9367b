// Common subexpression elimination, before a sweep. A recursion such as
//
//   f(n) = f(n - 1) * f(n - 2)
//
// adds exponentially many nodes, of which a plan computes n. It could not merge their gradients likewise,
// since each has an upstream gradient of its own. So the sweep adds those up at the first of the equal nodes,
// and applies its rule alone.
#pragma once

#include <unordered_map>

#include "autodiff/premise.hpp"
#include "graph/variable_map.hpp"

namespace dodiff::detail {

class Twins {
 public:
  Twins() = default;

  /// Those in a region, of which `swept` are the nodes that a gradient reaches. It finds none unless most of
  /// those are repeats, since to merge two variables is to give up telling them apart in later derivatives.
  Twins(const Region& region, const std::vector<const Node*>& swept, const VariableList& xs);

  bool empty() const { return firsts_.empty(); }

  /// The first variable that is equal to this one.
  const Variable* firstOf(const Variable* variable) const;

  /// For each variable that is not the first of its kind, the one that is.
  const VariableMap<const Variable*>& firsts() const { return firsts_; }

  /// A gradient of the sweep, on the premise that the twins stay equal.
  SDVariable marked(const SDVariable& gradient) const { return onPremise(gradient, premise_); }

 private:
  VariableMap<const Variable*> firsts_;
  Premise premise_;
};

}  // namespace dodiff::detail
