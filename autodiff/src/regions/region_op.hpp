// What the nodes that hold a region have in common.
#pragma once

#include <memory>

#include "planner/routine.hpp"
#include "regions/body.hpp"

namespace dodiff::detail {

/// A body compiled for given types, to be run in its node's scratch memory.
class Subroutine {
 public:
  /// `request` is the node's. In a loop, the first `changing` parameters are bound anew for each run, and the
  /// others once, before runPrologue.
  Subroutine(const VariableList& parameters, InputTypes types, const VariableList& results,
             const KernelRequest& request, std::optional<std::size_t> changing = {});

  std::size_t frameBytes() const { return routine_->frameBytes(); }
  bool canFail() const { return routine_->canFail(); }

  void open(void* frame) const { routine_->open(frame); }
  void bind(void* frame, std::size_t parameter, const void* data) const;
  void runPrologue(void* frame) const { routine_->runPrologue(frame); }
  void run(void* frame) const { routine_->run(frame); }

  const void* result(void* frame, std::size_t index) const { return routine_->addressOf(frame, index); }

  /// Asks for a result to be computed at `to`, which the body must not read. copyResult then has less to do.
  void redirect(void* frame, std::size_t index, void* to) const { routine_->redirect(frame, index, to); }
  void copyResult(void* frame, std::size_t index, void* to) const;

 private:
  std::shared_ptr<const Routine> routine_;
  std::vector<std::optional<std::size_t>> feeds_;  // by parameter
  std::vector<std::size_t> resultBytes_;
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

 protected:
  template <class T>
  T attribute(const std::string& key) const {
    return detail::attribute<T>(attributes_, key);
  }
  VariableList variables(const std::string& key) const { return variablesAttribute(attributes_, key, arg()); }

  Region regionOf(const VariableList& results) const {
    return {results, {parameters_.begin(), parameters_.end()}};
  }

  /// Parameters from `begin` up to `end`, with their arguments.
  PassedList passed(std::size_t begin, std::size_t end) const;

  /// The results' types when the parameters have these.
  Types typesOf(const VariableList& results, InputTypes parameterTypes) const;

  /// The results by the reference evaluator.
  std::vector<NDArray> evaluate(const VariableList& results, InputArrays parameterValues) const;

 private:
  /// All that the node's bodies compute. In a loop, the first so many become the first parameters again.
  virtual VariableList results() const = 0;
  virtual std::size_t carryCount() const { return 0; }

  /// Arguments other than carries are shape-only unless the results read them.
  OpTraits plannerTraits() const final;
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override = 0;

  Attributes attributes_;
  VariableList parameters_;
};

/// Adds the op that passes `passed` to its parameters and takes `others` after them. Returns its outputs.
template <class Op>
SDVariables addRegionOp(const PassedList& passed, const SDVariables& others, Attributes attributes) {
  attributes["parameters"] = variablesAttribute(parametersOf(passed));
  return addNode<Op>(joined(argumentsOf(passed), others), attributes).creator()->outputVariables();
}

}  // namespace dodiff::detail
