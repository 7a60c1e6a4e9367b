#pragma once

#include <algorithm>

#include "autodiff/rebound_op.hpp"

namespace dodiff::detail::parts {

/// Adds nodes again on other arguments. A copy shares the original's body, keeps its line and, in a gradient,
/// is of the copy of the op whose rule it is a part of.
class NodeCopier {
 public:
  /// For the other variables that the rule of a user's op may read.
  Replacements& forRules() { return *forRules_; }

  SDVariables copy(const Node& node, const SDVariables& arguments) {
    Graph& graph = *node.outputs[0]->graph;
    const Temporarily origin(graph.scope().origin,
                             copies_.contains(node.origin) ? copies_.at(node.origin) : node.origin);
    Node& added = graph.addNode(reboundOp(*node.op, arguments, node.op->attributes(), forRules_));
    added.site = node.site;
    copies_[&node] = &added;
    return added.op->outputVariables();
  }

  /// The node's own outputs, if these are its own arguments.
  SDVariables outputsOn(const Node& node, const SDVariables& arguments) {
    return areSame(arguments, node.op->args()) ? node.op->outputVariables() : copy(node, arguments);
  }

  static bool areSame(const SDVariables& a, const SDVariables& b) {
    return std::ranges::equal(a, b, &SDVariable::isSame);
  }

 private:
  std::shared_ptr<Replacements> forRules_ = std::make_shared<Replacements>();
  std::unordered_map<const Node*, const Node*> copies_;
};

}  // namespace dodiff::detail::parts
