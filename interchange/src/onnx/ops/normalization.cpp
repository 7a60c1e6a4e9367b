// A stash_type asks for at least single precision, which every type here has.
#include "autodiff/rule_ops.hpp"
#include "autodiff/run_context.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/types.hpp"
#include "ops/standardize.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr ReduceAttrs keep{.keepDims = true};

double epsilonOf(N n) { return n.number("epsilon", 1e-5); }
Axes trailingAxes(N n) { return axesBetween(normalizeAxis(n.axis("axis", -1), rankOf(n[0])), rankOf(n[0])); }

SDVariables batchNormalization(N n) {
  const SDVariable x = rankOf(n[0]) == 1 ? expandDims(n[0], 1) : n[0];
  const auto typed = [&](In parameter) { return as(parameter, x.dataType()); };
  const double momentum = n.number("momentum", 0.9);
  BatchNormAttrs attrs{epsilonOf(n), 1 - momentum, DataFormat::NCHW};
  const auto normalized = [&](In centre, In spread) {
    const SDVariable y = batchNorm(x, typed(n[1]), typed(n[2]), centre, spread, attrs);
    return rankOf(n[0]) == 1 ? squeeze(y, 1) : y;
  };
  const SDVariable centre = typed(n.runningStatistic(3));
  const SDVariable spread = typed(n.runningStatistic(4));
  if (!n.flag("training_mode") && !n.wantsOutput(1)) {
    attrs.frozen =
        centre.variableType() != VariableType::State || spread.variableType() != VariableType::State;
    return {normalized(centre, spread)};
  }
  const Standardized batch = standardize(x, otherAxes(1, rankOf(x)), attrs.epsilon);
  const SDVariable byBatch = normalized({}, {});
  SDVariables outputs = {byBatch};
  SDVariable gate;
  for (const auto& [state, statistic] : {std::pair(centre, batch.mean), {spread, batch.variance}}) {
    const SDVariable observed = reshapeLike(statistic, state);
    if (state.variableType() == VariableType::State) {
      if (gate.empty()) gate = trainingGate(x, {n[1], n[2]});
      outputs[0] =
          tracking(outputs[0], state, where(isFinite(observed), observed, state), gate, 1 - momentum);
    }
    outputs.push_back(state * momentum + observed * (1 - momentum));
  }
  if (gate.empty()) return outputs;
  // The node asks for the batch's statistics in every plan, but one that trains other layers alone keeps to
  // the running ones.
  attrs.frozen = true;
  outputs[0] = where(gate, outputs[0], where(trainingFlag(graphOf(x)), normalized(centre, spread), byBatch));
  return outputs;
}

SDVariables layerNormalization(N n) {
  const SDVariable scaled = layerNorm(n[0], {}, {}, {epsilonOf(n), n.axis("axis", -1)}) * n[1];
  SDVariables outputs = {n.hasInput(2) ? scaled + n[2] : scaled};
  if (n.outputCount() == 1) return outputs;
  const DataType type = onnxType(n.integer("stash_type", 1));
  const Standardized rows = standardize(n[0], trailingAxes(n), epsilonOf(n));
  outputs.push_back(as(rows.mean, type));
  outputs.push_back(as(rows.inverseSpread, type));
  return outputs;
}

SDVariable rmsNormalization(N n) {
  return as(rmsNorm(n[0], {}, {epsilonOf(n), n.axis("axis", -1)}), n[1].dataType()) * n[1];
}

/// Before opset 21, the scale and the bias are by group.
SDVariable groupNormalization(N n) {
  const int groups = n.axis("num_groups");
  const Size channels(n[0], 1);
  const auto byChannel = [&](In x) { return n.version() < 21 ? repeated(x, 0, channels / Size(x, 0)) : x; };
  return groupNorm(n[0], groups, byChannel(n[1]), byChannel(n[2]), {epsilonOf(n), DataFormat::NCHW});
}

SDVariable instanceNormalization(N n) {
  const int rank = rankOf(n[0]);
  return layerNorm(n[0], {}, {}, {epsilonOf(n), 2}) * alongAxis(n[1], 1, rank) + alongAxis(n[2], 1, rank);
}

SDVariable meanVarianceNormalization(N n) {
  const Axes axes = n.has("axes") ? Axes(toInts(n.integers("axes"))) : Axes{0, 2, 3};
  const SDVariable shifted = n[0] - mean(n[0], axes, keep);  // by a mean that is rounded at the size of x
  return (shifted - mean(shifted, axes, keep)) /
         (standardDeviation(n[0], axes, {.keepDims = true}) + n.number("epsilon", 1e-9));
}

SDVariable lpNormalization(N n) {
  const std::int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) fail("attribute \"p\" is {}, but must be 1 or 2", p);
  const int axis = n.axis("axis", -1);
  const SDVariable norm = p == 1 ? norm1(n[0], axis, keep) : norm2(n[0], axis, keep);
  return where(norm == 0, 0, n[0] / norm);
}

SDVariable localResponse(N n) {
  return localResponseNorm(
      n[0], n.axis("size"),
      {n.number("alpha", 1e-4), n.number("beta", 0.75), n.number("bias", 1), DataFormat::NCHW});
}

}  // namespace

Table onnxNormalization() {
  return {
      {"BatchNormalization", batchNormalization, "epsilon momentum training_mode spatial=1 is_test"},
      {"LayerNormalization", layerNormalization, "axis epsilon stash_type"},
      {"RMSNormalization", rmsNormalization, "axis epsilon stash_type"},
      {"GroupNormalization", groupNormalization, "epsilon num_groups stash_type"},
      {"InstanceNormalization", instanceNormalization, "epsilon"},
      {"MeanVarianceNormalization", meanVarianceNormalization, "axes epsilon"},
      {"LpNormalization", lpNormalization, "axis p"},
      {"LRN", localResponse, "alpha beta bias size"},
  };
}

}  // namespace dodiff::detail::interchange
