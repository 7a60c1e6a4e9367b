// The nodes that run a region once: a call, and a choice between two.

#include "regions/branch.hpp"

#include "dodiff/autodiff/control_flow.hpp"

#include "autodiff/rule_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "regions/region_op.hpp"
#include "regions/subroutine.hpp"
#include "regions/tracer.hpp"
#include "registry.hpp"
#include "sweep/sweep.hpp"

namespace dodiff {
namespace detail {
namespace {

using Branches = std::vector<VariableList>;

SDVariables addBranch(const PassedList& passed, const Branches& branches, const SDVariable& predicate);

/// With one branch it is a call. With two it is a cond, whose last argument is the predicate.
class Branch final : public RegionOp {
 public:
  Branch(const SDVariables& arguments, const Attributes& given)
      : RegionOp(arguments, given), branches_{variables("results")} {
    if (given.contains("otherResults")) branches_.push_back(variables("otherResults"));
    if (arguments.size() != parameters().size() + branches_.size() - 1)
      fail("its arguments do not suit its parameters");
  }

  std::string_view opName() const override { return chooses() ? "cond" : "call"; }

  Types calculateOutputTypes(InputTypes inputs) const override {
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

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    const std::vector<NDArray> results =
        evaluate(branches_[chooses() && !inputs.back().item<bool>() ? 1 : 0], inputs);
    for (std::size_t i = 0; i < results.size(); ++i) copyValues(results[i], outputs[i]);
  }

 private:
  bool chooses() const { return branches_.size() == 2; }

  VariableList results() const override { return joined(branches_.front(), branches_.back()); }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<Branch>(arguments, given);
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    std::vector<std::size_t> used;
    for (std::size_t i = 0; i < request.outputs.size(); ++i) {
      if (!request.unusedOutputs.has(i)) used.push_back(i);
    }
    Kernel kernel{.skipsUnusedOutputs = true};
    std::vector<Subroutine> bodies;
    for (const VariableList& branch : branches_) {
      VariableList results;
      for (const std::size_t i : used) results.push_back(branch[i]);
      const Subroutine& body = bodies.emplace_back(parameters(), request.inputs, results, request);
      kernel.scratchBytes = std::max(kernel.scratchBytes, body.frameBytes());
      kernel.canFail = kernel.canFail || body.canFail();
    }
    kernel.run = [bodies, used, count = parameters().size()](const Buffers& buffers) {
      const Subroutine& body =
          bodies.size() == 1 || *buffers.input<bool>(static_cast<int>(count)) ? bodies[0] : bodies[1];
      body.open(buffers.scratch);
      for (std::size_t i = 0; i < count; ++i) body.bind(buffers.scratch, i, buffers.inputs[i]);
      for (std::size_t i = 0; i < used.size(); ++i)
        body.redirect(buffers.scratch, i, buffers.outputs[used[i]]);
      body.run(buffers.scratch);
      for (std::size_t i = 0; i < used.size(); ++i)
        body.copyResult(buffers.scratch, i, buffers.outputs[used[i]]);
    };
    return kernel;
  }

  /// The same choice, between branches that compute again what they need and then sweep back over it.
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override {
    Graph& graph = graphOf(arg());
    const VariableList xs = chosen(parameters(), wanted);
    PassedList cotangents;
    Branches weighted(branches_.size());
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].empty()) continue;
      cotangents.push_back({graph.addParameter(graph.member(gradients[i]).type), gradients[i]});
      for (std::size_t branch = 0; branch < branches_.size(); ++branch)
        weighted[branch].push_back(branches_[branch][i]);
    }
    SDVariables results(args().size());
    if (xs.empty() || cotangents.empty()) return results;

    Branches backward;
    for (const VariableList& ys : weighted) {
      backward.push_back(
          membersOf(graph, backpropagate(regionOf(ys), handlesOf(parametersOf(cotangents)), xs)));
    }
    const SDVariables outputs = addBranch(joined(passed(0, parameters().size()), cotangents), backward,
                                          chooses() ? args().back() : SDVariable());
    for (std::size_t i = 0, next = 0; i < parameters().size(); ++i) {
      if (wanted.has(i)) results[i] = outputs[next++];
    }
    return results;
  }

  Branches branches_;
};

SDVariables addBranch(const PassedList& passed, const Branches& branches, const SDVariable& predicate) {
  const VariableList parameters = parametersOf(passed);
  const PassedList captured =
      capturedBy({joined(branches.front(), branches.back()), {parameters.begin(), parameters.end()}});
  Attributes attributes = {{"results", variablesAttribute(branches.front())}};
  if (!predicate.empty()) attributes["otherResults"] = variablesAttribute(branches.back());
  return addRegionOp<Branch>(joined(passed, captured),
                             predicate.empty() ? SDVariables{} : SDVariables{predicate}, attributes);
}

}  // namespace

SDVariables addCall(const PassedList& passed, const VariableList& results) {
  return addBranch(passed, {results}, {});
}

SDVariables onlyIf(const SDVariable& predicate, const VariableList& variables, const PassedList& outside) {
  VariableList zeros;
  for (const Variable* each : variables) zeros.push_back(&Access::variable(zerosLike(Access::handle(*each))));
  return addBranch(outside, {variables, zeros}, predicate);
}

void registerBranch(OpRegistry& registry) {
  for (const std::string_view name : {"call", "cond"}) registry.add(customOp(name, makeOp<Branch>));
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
