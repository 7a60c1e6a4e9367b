// A branch's gradient is the same choice, between branches that compute again what they need and then sweep
// back over it.

#include <algorithm>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/build.hpp"
#include "autodiff/gradient_rows.hpp"
#include "autodiff/rule_ops.hpp"
#include "regions/branch.hpp"
#include "regions/scan_op.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

struct SideRows {
  std::size_t side;
  GradientRows term;
  SDVariable like;  // the indices' shapeSourceOf, in a cond
};

/// What has the shape of these indices, and can be had without running their side; or else nothing. An
/// exported model would compute a variable to learn its open sizes.
SDVariable shapeSourceOf(const SDVariable& indices, const VariableList& parameters) {
  if (isKnown(indices.shape()))
    return graphOf(indices).addConstant(NDArray::zeros(indices.shape(), DataType::Bool));
  const Variable* source = &Access::variable(indices);
  while (std::ranges::count(parameters, source) == 0) {
    const Node* node = source->creator;
    const std::string_view opName = node != nullptr && node->traits.builtIn ? node->op->opName() : "";
    if (opName != "cast" && opName != "class_numbers" && opName != "identity") return {};
    source = node->inputs[0];
  }
  return Access::handle(*source);
}

/// The terms of an argument's gradient, if in each side that is a few rows or nothing. The sides then give
/// those rows, and not the whole array. A side that does not run has zeros for row 0, so there must be one.
std::vector<SideRows> fewRowsOf(const std::vector<SDVariables>& sides, std::size_t argument,
                                const VariableList& parameters, std::size_t firstNode) {
  std::vector<SideRows> all;
  double size = 0;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    const SDVariable& gradient = sides[side][argument];
    const std::vector<GradientRows> terms = rowsOf(gradient, firstNode);
    if (terms.empty() && !isZeros(gradient)) return {};
    for (const GradientRows& term : terms) {
      const SDVariable like = sides.size() > 1 ? shapeSourceOf(term.indices(), parameters) : SDVariable();
      if (sides.size() > 1 && (like.empty() || gradient.shape()[term.axis()] <= 0)) return {};
      size += usualSizeOf(Access::variable(term.rows()));
      all.push_back({side, term, like});
    }
  }
  return sides.size() == 1 || size <= usualSizeOf(Access::variable(sides[0][argument]))
             ? all
             : std::vector<SideRows>();
}

/// Its side gives the indices and the rows, and the other zeros.
void give(const SideRows& given, const SDVariable& table, Branches& branches) {
  const auto& [side, term, like] = given;
  const auto add = [&](std::size_t branch, const SDVariable& result) {
    branches[branch].push_back(&Access::variable(result));
  };
  add(side, term.indices());
  add(side, term.rows());
  if (branches.size() == 1) return;
  std::vector<AxesOf> sizes;
  for (int axis = 0; axis < table.shape().rank(); ++axis)
    sizes.push_back(axis == term.axis() ? AxesOf{like, otherAxes({}, like.shape().rank())}
                                        : AxesOf{table, axis});
  add(1 - side, broadcastTo(scalarLike(term.indices(), 0), like));
  add(1 - side, broadcastTo(scalarLike(table, 0), likeAxes(sizes)));
}

}  // namespace

SDVariables BranchOp::differentiate(const SDVariables& gradients, const ArgSet& wanted) const {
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

  const std::size_t firstNode = graph.nodeCount();
  std::vector<SDVariables> sides;
  for (const VariableList& ys : weighted)
    sides.push_back(backpropagate(regionOf(ys), handlesOf(parametersOf(cotangents)), xs));
  Branches backward(sides.size());
  std::vector<std::vector<SideRows>> rows;  // for each of the xs
  for (std::size_t x = 0; x < xs.size(); ++x) {
    for (const SideRows& each : rows.emplace_back(fewRowsOf(sides, x, parameters(), firstNode)))
      give(each, Access::handle(*xs[x]), backward);
    for (std::size_t side = 0; side < sides.size() && rows.back().empty(); ++side)
      backward[side].push_back(&graph.member(sides[side][x]));
  }
  const SDVariables outputs =
      addBranch(joined(passed(0, parameters().size()), cotangents), backward, parts().control);
  for (std::size_t i = 0, x = 0, next = 0; i < parameters().size(); ++i) {
    if (!wanted.has(i)) continue;
    if (rows[x].empty()) results[i] = outputs[next++];
    for (const auto& [side, term, like] : rows[x++]) {
      const SDVariable own = term.addedTo(zerosLike(args()[i]), outputs[next], outputs[next + 1], chooses());
      results[i] = results[i].empty() ? own : accumulate(results[i], own);
      next += 2;
    }
  }
  return results;
}

}  // namespace dodiff::detail
