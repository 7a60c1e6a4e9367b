// A scan's gradient is a scan in the other direction. Each of its steps takes the carry that the forward step
// took, computes again what it needs of that step, and sweeps back over it. So only the carries are stored.

#include "autodiff/rule_ops.hpp"
#include "regions/scan_op.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {

/// Those of the candidates that a gradient flows back to, in any number of steps. Sweeping back from the
/// others with zeros would not be harmless: a matrix product turns zero times infinity into NaN.
ArgSet ScanOp::reachedFrom(const SDVariables& gradients, const ArgSet& candidates) const {
  ArgSet weighted;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i]) weighted.add(i);
  }
  VariableSet reached;
  for (bool grew = true; grew;) {
    grew = false;
    reached = parametersRead(regionOf(chosen(results_, weighted)), carriesGradient);
    for (std::size_t i = 0; i < carries_; ++i) {
      if (weighted.has(i) || !reached.contains(parameters()[i])) continue;
      weighted.add(i);
      grew = true;
    }
  }
  ArgSet active;
  for (std::size_t i = 0; i < parameters().size(); ++i) {
    if (candidates.has(i) && (i < carries_ ? weighted.has(i) : reached.contains(parameters()[i])))
      active.add(i);
  }
  return active;
}

SDVariables ScanOp::differentiate(const SDVariables& gradients, const ArgSet& wanted) const {
  Graph& graph = graphOf(arg());
  const SDVariables outputs = outputVariables();
  const ArgSet active = reachedFrom(gradients, withCarriesThatDependOn(wanted));
  SDVariables results(args().size());
  if (active.empty()) return results;
  ScanSpec backward{.carries = {},
                    .sequences = passed(carries_, firstCapture_),
                    .captures = passed(firstCapture_, parameters().size()),
                    .nextCarries = {},
                    .outputs = {},
                    .length = length_,
                    .reverse = !reverse_,
                    .trips = hasTrips() ? args().back() : SDVariable()};
  for (std::size_t i = 0; i < carries_; ++i) {
    backward.sequences.push_back({parameters()[i], outputs[outputs.size() - carries_ + i]});
  }

  // The gradients of carries are carried, and those of stacked outputs are sequences.
  VariableList ys;
  SDVariables cotangents;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool isCarry = i < carries_;
    if (isCarry ? !active.has(i) : !gradients[i]) continue;
    const Variable* cotangent = graph.addParameter((isCarry ? parameters()[i] : results_[i])->type);
    (isCarry ? backward.carries : backward.sequences)
        .push_back({cotangent, gradients[i] ? gradients[i] : zerosLike(outputs[i])});
    ys.push_back(results_[i]);
    cotangents.push_back(Access::handle(*cotangent));
  }
  const SDVariables slopes = backpropagate(regionOf(ys), cotangents, chosen(parameters(), active));

  // Those of sequences are stacked, and those of captures add up in further carries.
  std::vector<std::size_t> carried;
  std::vector<std::size_t> stacked;
  for (std::size_t i = 0, next = 0; i < parameters().size(); ++i) {
    if (!active.has(i)) continue;
    SDVariable slope = slopes[next++];
    if (i >= firstCapture_) {
      const Variable* total = graph.addParameter(parameters()[i]->type);
      backward.carries.push_back({total, zerosLike(arg(static_cast<int>(i)))});
      slope = accumulate(Access::handle(*total), slope);
    }
    (isSequence(i) ? backward.outputs : backward.nextCarries).push_back(&graph.member(slope));
    (isSequence(i) ? stacked : carried).push_back(i);
  }
  const SDVariables computed = addScan(backward);
  const std::vector<std::size_t> arguments = joined(carried, stacked);
  for (std::size_t i = 0; i < arguments.size(); ++i) results[arguments[i]] = computed[i];
  return results;
}

}  // namespace dodiff::detail
