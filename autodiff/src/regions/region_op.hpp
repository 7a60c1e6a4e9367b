// What the nodes that hold a region have in common.
#pragma once

#include "graph/body.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

using Branches = std::vector<VariableList>;

/// What a transform changes of a branch or a loop, whichever it is.
struct RegionParts {
  PassedList carries;
  PassedList sequences;
  PassedList captures;
  Branches bodies;              // each gives the next carries, and then the node's other outputs
  VariableList condition = {};  // of a while loop
  SDVariable control = {};      // a cond's predicate, or a scan's number of trips
  bool stacks = false;          // whether those other outputs have a row for each step
};

/// Its first arguments are passed to the variables of attribute "parameters". Attributes name variables by
/// their places in the graph.
class RegionOp : public DifferentialFunction {
 public:
  RegionOp(const SDVariables& arguments, Attributes given);

  Attributes attributes() const final { return attributes_; }
  SDVariables doDiff(const SDVariables& gradients) const final;

  const VariableList& parameters() const { return parameters_; }
  Region body() const { return regionOf(results()); }

  /// A carry needs a gradient of its own if one flows through it, in some later step, to a wanted argument.
  ArgSet withCarriesThatDependOn(ArgSet wanted) const;

  /// The arguments that a gradient flows back to from these outputs, in any number of steps. A carry among
  /// the outputs is among the arguments too.
  ArgSet argumentsBehind(ArgSet outputs) const;

  /// For an op with a rule of its own for forward mode: the outputs' tangents, from the arguments'.
  virtual SDVariables ownTangents(const SDVariables& /*given*/) const { return {}; }

 protected:
  template <class T>
  T attribute(const std::string& key) const {
    return detail::attribute<T>(attributes_, key);
  }
  VariableList variables(const std::string& key) const { return variablesAttribute(attributes_, key, arg()); }

  Region regionOf(const VariableList& results) const;

  /// Parameters from `begin` up to `end`, with their arguments.
  PassedList passed(std::size_t begin, std::size_t end) const;

  /// The results' types when the parameters have these.
  Types typesOf(const VariableList& results, InputTypes parameterTypes) const;

  /// The results by the reference evaluator.
  std::vector<NDArray> evaluate(const VariableList& results, InputArrays parameterValues) const;

  /// The results as a program for these types. `request` is the node's. In a loop, the first `changing`
  /// parameters differ from step to step.
  Body lowered(std::string_view role, const VariableList& results, InputTypes parameterTypes,
               const KernelRequest& request, std::optional<std::size_t> changing = {}) const;

  /// Arguments other than carries are shape-only unless the results read them.
  OpTraits traitsOfBody() const;

  /// The same, with the singular points and the flat arguments that a gradient would meet in the body.
  OpTraits traitsOfLoop() const;

 private:
  /// All that the node's bodies compute. In a loop, the first so many become the first parameters again.
  virtual VariableList results() const = 0;
  virtual std::size_t carryCount() const { return 0; }
  virtual bool mayTrackState() const { return false; }

  OpTraits plannerTraits() const override { return traitsOfLoop(); }
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override = 0;

  Attributes attributes_;
  VariableList parameters_;
};

/// A call, a cond or a loop, which a transform may take apart.
class ControlFlowOp : public RegionOp {
 public:
  using RegionOp::RegionOp;

  virtual RegionParts parts() const = 0;

  /// Adds a node like this one, of other parts. Its first outputs are those that the bodies give.
  virtual SDVariables addWith(const RegionParts& other) const = 0;
};

/// Null for a node that holds no region.
inline const RegionOp* regionOpOf(const Node& node) {
  return node.traits.holdsRegion ? static_cast<const RegionOp*>(node.op.get()) : nullptr;
}

inline const ControlFlowOp* controlFlowOf(const Node& node) {
  return node.traits.isControlFlow() ? static_cast<const ControlFlowOp*>(node.op.get()) : nullptr;
}

/// Adds the op that passes `passed` to its parameters and takes `others` after them. Returns its outputs.
template <class Op>
SDVariables addRegionOp(const PassedList& passed, const SDVariables& others, Attributes attributes) {
  attributes["parameters"] = variablesAttribute(parametersOf(passed));
  return addNode<Op>(joined(argumentsOf(passed), others), attributes).creator()->outputVariables();
}

}  // namespace dodiff::detail
