// The nodes that run a region once: a call, and a choice between two.

#include "regions/branch.hpp"

#include "dodiff/autodiff/control_flow.hpp"

#include "autodiff/rule_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "regions/tracer.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {

BranchOp::BranchOp(const SDVariables& arguments, const Attributes& given)
    : ControlFlowOp(arguments, given), branches_{variables("results")} {
  if (given.contains("otherResults")) branches_.push_back(variables("otherResults"));
  if (arguments.size() != parameters().size() + branches_.size() - 1)
    fail("its arguments do not suit its parameters");
}

Types BranchOp::calculateOutputTypes(InputTypes inputs) const {
  const InputTypes parameterTypes = inputs.first(parameters().size());
  Types types = typesOf(branches_[0], parameterTypes);
  if (!chooses()) return types;
  checkPredicate(Input(*this, inputs, static_cast<int>(parameters().size()), "predicate"));
  const Types others = typesOf(branches_[1], parameterTypes);
  if (types.size() != others.size())
    fail("one branch returns {} variables, and the other {}", types.size(), others.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!mayEqual(types[i], others[i])) {
      fail("one branch returns \"{}\", which is {} {}, and the other \"{}\", which is {} {}",
           branches_[0][i]->name, types[i].dataType, types[i].shape, branches_[1][i]->name,
           others[i].dataType, others[i].shape);
    }
  }
  return types;
}

void BranchOp::forward(InputArrays inputs, OutputArrays outputs) const {
  const std::vector<NDArray> results =
      evaluate(branches_[chooses() && !inputs.back().item<bool>() ? 1 : 0], inputs);
  for (std::size_t i = 0; i < results.size(); ++i) copyValues(results[i], outputs[i]);
}

Kernel BranchOp::prepareKernel(const KernelRequest& request) const {
  std::vector<std::size_t> used;
  for (std::size_t i = 0; i < request.outputs.size(); ++i) {
    if (!request.unusedOutputs.has(i)) used.push_back(i);
  }
  const NDArray* predicate = chooses() ? request.constants.back() : nullptr;
  std::vector<Body> bodies;
  for (std::size_t side = 0; side < branches_.size(); ++side) {
    if (predicate != nullptr && predicate->item<bool>() != (side == 0)) continue;  // it can never run
    VariableList results;
    for (const std::size_t i : used) results.push_back(branches_[side][i]);
    const std::string_view role = side == 0 ? "true" : "false";
    bodies.push_back(lowered(chooses() ? role : "body", results, request.inputs, request));
  }
  return {.skipsUnusedOutputs = true, .step = stepOf(BranchStep{used}, std::move(bodies))};
}

RegionParts BranchOp::parts() const {
  return {{}, {}, passed(0, parameters().size()), branches_, {}, chooses() ? args().back() : SDVariable()};
}

SDVariables BranchOp::addWith(const RegionParts& other) const {
  return addBranch(other.captures, other.bodies, other.control);
}

SDVariables addBranch(const PassedList& passed, const Branches& branches, const SDVariable& predicate) {
  const VariableList parameters = parametersOf(passed);
  const PassedList captured =
      capturedBy({joined(branches.front(), branches.back()), {parameters.begin(), parameters.end()}});
  Attributes attributes = {{"results", variablesAttribute(branches.front())}};
  if (!predicate.empty()) attributes["otherResults"] = variablesAttribute(branches.back());
  return addRegionOp<BranchOp>(joined(passed, captured),
                               predicate.empty() ? SDVariables{} : SDVariables{predicate}, attributes);
}

SDVariables addCall(const PassedList& passed, const VariableList& results) {
  return addBranch(passed, {results}, {});
}

SDVariables onlyIf(const SDVariable& predicate, const VariableList& variables, const PassedList& outside) {
  VariableList zeros;
  for (const Variable* each : variables) zeros.push_back(&Access::variable(zerosLike(Access::handle(*each))));
  return addBranch(outside, {variables, zeros}, predicate);
}

void registerBranch(OpRegistry& registry) {
  for (const std::string_view name : {"call", "cond"}) registry.add(customOp(name, makeOp<BranchOp>));
}

}  // namespace detail

using namespace detail;

SDVariables cond(const Argument& predicate, const std::function<SDVariables()>& ifTrue,
                 const std::function<SDVariables()>& ifFalse) {
  Tracer tracer({"cond", predicate.location()}, {predicate});
  tracer.require(ifTrue && ifFalse);
  const SDVariables whenTrue = ifTrue();
  const SDVariables whenFalse = ifFalse();
  return tracer.finish([&] {
    if (whenTrue.empty()) fail("a branch must return at least one variable");
    const Branches branches = {tracer.members(whenTrue), tracer.members(whenFalse)};
    return addBranch(tracer.captured(joined(branches[0], branches[1]), {}), branches, predicate);
  });
}

}  // namespace dodiff
