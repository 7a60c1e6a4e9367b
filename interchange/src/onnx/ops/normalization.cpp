// A stash_type asks for at least single precision, which every type here has.
#include "autodiff/rule_ops.hpp"
#include "autodiff/run_context.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/types.hpp"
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
  const Axes axes = otherAxes(1, rankOf(x));
  SDVariables outputs = {normalized({}, {})};
  for (const auto& [state, observed] : {std::pair(centre, mean(x, axes)), {spread, variance(x, axes)}}) {
    if (state.variableType() == VariableType::State)
      outputs[0] = tracking(outputs[0], state, observed, trainingGate(x, {n[1], n[2]}), 1 - momentum);
    outputs.push_back(state * momentum + observed * (1 - momentum));
  }
  return outputs;
}

SDVariables layerNormalization(N n) {
  const SDVariable x = n[0];
  const SDVariable scaled = layerNorm(x, {}, {}, {epsilonOf(n), n.axis("axis", -1)}) * n[1];
  SDVariables outputs = {n.hasInput(2) ? scaled + n[2] : scaled};
  if (n.outputCount() == 1) return outputs;
  const DataType type = onnxType(n.integer("stash_type", 1));
  outputs.push_back(as(mean(x, trailingAxes(n), keep), type));
  outputs.push_back(as(rsqrt(variance(x, trailingAxes(n), {.keepDims = true}) + epsilonOf(n)), type));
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
  return (n[0] - mean(n[0], axes, keep)) /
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
  const SDVariable x = n[0];
  const int size = n.axis("size");
  const SDVariable squares = mergeAxes(square(x), 2, rankOf(x));
  const SDVariable average =
      avgPool1d(squares, size, {.strides = {1}, .pads = {{(size - 1) / 2, size / 2}}, .countPadding = true});
  return x * pow(n.number("bias", 1) + n.number("alpha", 1e-4) * reshapeLike(average, x),
                 -n.number("beta", 0.75));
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
