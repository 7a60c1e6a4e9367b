// A branch's gradient is the same choice, between branches that compute again what they need and then sweep
// back over it.

#include "regions/branch.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {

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

  Branches backward;
  for (const VariableList& ys : weighted) {
    backward.push_back(
        membersOf(graph, backpropagate(regionOf(ys), handlesOf(parametersOf(cotangents)), xs)));
  }
  const SDVariables outputs =
      addBranch(joined(passed(0, parameters().size()), cotangents), backward, parts().control);
  for (std::size_t i = 0, next = 0; i < parameters().size(); ++i) {
    if (wanted.has(i)) results[i] = outputs[next++];
  }
  return results;
}

}  // namespace dodiff::detail
