#include <algorithm>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/sweeps.hpp"
#include "sweep/chance_zeros.hpp"
#include "sweep/forward_sweep.hpp"

namespace dodiff::detail {
namespace {

/// Makes a loop or a branch that gives the tangents of some of another's outputs.
class TangentRegion {
 public:
  /// `tangents` are by argument. `active` are the arguments that move, and that lead to those outputs.
  TangentRegion(const ControlFlowOp& op, const SDVariables& tangents, const ArgSet& active)
      : op_(op), graph_(graphOf(op.arg())), own_(op.parts()), joint_(own_) {
    std::size_t place = 0;
    for (PassedList RegionParts::* kind :
         {&RegionParts::carries, &RegionParts::sequences, &RegionParts::captures}) {
      for (const auto& [parameter, argument] : own_.*kind) {
        const std::size_t i = place++;
        if (!active.has(i)) continue;
        const Variable* tangent = graph_.addParameter(parameter->type);
        (joint_.*kind).push_back({tangent, tangents[i].empty() ? zerosLike(argument) : tangents[i]});
        xs_.push_back(parameter);
        tangents_.push_back(Access::handle(*tangent));
        if (kind == &RegionParts::carries) outputs_.push_back(i);
      }
    }
  }

  /// By output; empty for those that do not move.
  SDVariables add(const ArgSet& wanted) {
    const std::size_t carries = own_.carries.size();
    const std::size_t movingCarries = outputs_.size();
    const VariableSet moving = dependentsOf(xs_, nodesOf(op_.body(), carriesGradient));
    for (std::size_t i = carries; i < own_.bodies[0].size(); ++i) {
      const auto moves = [&](const VariableList& body) { return moving.contains(body[i]); };
      if (wanted.has(i) && std::ranges::any_of(own_.bodies, moves)) outputs_.push_back(i);
    }
    SDVariables results(op_.outputVariables().size());
    if (outputs_.empty()) return results;

    for (VariableList& body : joint_.bodies) body = bodyOf(body, movingCarries);
    const SDVariables outputs = op_.addWith(joint_);
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      results[outputs_[i]] =
          outputs[i < movingCarries ? carries + i : joint_.carries.size() + i - movingCarries];
    return results;
  }

 private:
  VariableList bodyOf(const VariableList& own, std::size_t movingCarries) {
    Region region{{}, op_.body().parameters};
    VariableList singular;
    for (const std::size_t i : outputs_) {
      region.results.push_back(own[i]);
      if (i < own_.carries.size() && meetsSingularOp({{own[i]}, region.parameters}))
        singular.push_back(own_.carries[i].parameter);
    }
    const std::size_t firstNode = graph_.nodeCount();
    SDVariables slopes = sweepForward(region, xs_, tangents_);
    if (!singular.empty()) {
      const SDVariable anchor = Access::handle(*singular.front());
      const Variable* started = graph_.addParameter({anchor.dataType(), {}});
      slopes = guardedAcrossSteps(slopes, region.parameters, firstNode, singular, Access::handle(*started));
      joint_.carries.push_back({started, scalarLike(anchor, 0)});
      slopes.insert(slopes.begin() + static_cast<std::ptrdiff_t>(movingCarries), scalarLike(anchor, 1));
    }
    return joined(VariableList(own.begin(), own.begin() + std::ssize(own_.carries)),
                  membersOf(graph_, slopes));
  }

  const ControlFlowOp& op_;
  Graph& graph_;
  RegionParts own_, joint_;
  VariableList xs_;  // the parameters that move
  SDVariables tangents_;
  std::vector<std::size_t> outputs_;  // those that get a tangent
};

}  // namespace

std::optional<std::pair<Region, VariableList>> movingBodyOf(const Node& node, const ArgSet& arguments) {
  const ControlFlowOp* op = controlFlowOf(node);
  if (op == nullptr || arguments.empty()) return std::nullopt;
  return std::pair(op->body(), chosen(op->parameters(), op->withCarriesThatDependOn(arguments)));
}

SDVariables regionTangents(const ControlFlowOp& op, const SDVariables& tangents, const ArgSet& wanted) {
  const ArgSet active = op.withCarriesThatDependOn(placesOfGiven(tangents)) & op.argumentsBehind(wanted);
  return TangentRegion(op, tangents, active).add(wanted);
}

}  // namespace dodiff::detail
