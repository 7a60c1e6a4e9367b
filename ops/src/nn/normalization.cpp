#include "dodiff/ops/normalization.hpp"

#include <cmath>

#include "dodiff/ops/math.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/run_context.hpp"
#include "nn/windows.hpp"
#include "ops/shape_ops.hpp"
#include "ops/standardize.hpp"

namespace dodiff {

using namespace detail;

namespace {

void checkNorm(In x, double epsilon) {
  Input(x).requireType(types::floating);
  if (!std::isfinite(epsilon) || epsilon < 0) fail("epsilon must be finite and at least 0, not {}", epsilon);
}

/// A parameter that has the sizes of some neighbouring axes of x, made to broadcast along the others.
SDVariable along(In x, const Axes& axes, In parameter, const std::string& role) {
  const Input given(parameter, role);
  given.requireSameTypeAs(Input(x));
  const SDVariable like = likeAxes({{x, axes}});
  if (!mayEqual(given.shape, like.shape()))
    fail("{} has shape {}, but {} {} takes one of shape {}", given, given.shape, Input(x), x.shape(),
         like.shape());
  SDVariable aligned = requireShapeOf(parameter, like, role);
  for (int axis = axes[axes.size() - 1] + 1; axis < x.shape().rank(); ++axis)
    aligned = expandDims(aligned, -1);
  return aligned;
}

SDVariable affine(SDVariable y, In x, const Axes& axes, In gain, In bias) {
  if (!gain.empty()) y *= along(x, axes, gain, "gain");
  if (!bias.empty()) y += along(x, axes, bias, "bias");
  return y;
}

Axes axesFrom(In x, int first) { return otherAxes(otherAxes({}, Input(x).axis(first)), x.shape().rank()); }

/// `value`, with the state tracking a batch's statistic if it `counts`. One that has overflowed makes the
/// state NaN: an infinite variance would turn every later input into 0. The NaN is not a constant, which a
/// search for the first NaN would find.
SDVariable tracked(In value, In state, In statistic, In counts, In gate, double momentum) {
  const SDVariable observed = statistic + 0 * statistic;
  return tracking(value, state, where(reshapeLike(counts, state), reshapeLike(observed, state), state), gate,
                  momentum);
}

/// Over all axes but the channels'. NCHW images that a convolution has made lie in memory as NHWC, and are
/// taken so.
Standardized overBatch(In x, int channels, double epsilon) {
  const int last = x.shape().rank() - 1;
  const Node* maker = Access::variable(x).creator;
  for (int steps = 0; steps < 8 && maker != nullptr && !maker->traits.givesImages; ++steps)
    maker = maker->inputs.empty() ? nullptr : maker->inputs[0]->creator;
  if (channels == last || maker == nullptr || !maker->traits.givesImages)
    return standardize(x, otherAxes(channels, last + 1), epsilon);
  Standardized batch = standardize(movedAxes(x, channels, 1, last), otherAxes(last, last + 1), epsilon);
  batch.y = movedAxes(batch.y, last, 1, channels);
  return batch;
}

}  // namespace

SDVariable layerNorm(const Argument& x, In gain, In bias, const LayerNormAttrs& attrs) {
  return build("layerNorm", x, [&] {
    checkNorm(x, attrs.epsilon);
    const Axes axes = axesFrom(x, attrs.axis);
    return affine(standardize(x, axes, attrs.epsilon).y, x, axes, gain, bias);
  });
}

SDVariable rmsNorm(const Argument& x, In gain, const LayerNormAttrs& attrs) {
  return build("rmsNorm", x, [&] {
    checkNorm(x, attrs.epsilon);
    const Axes axes = axesFrom(x, attrs.axis);
    return affine(standardize(x, axes, attrs.epsilon, false).y, x, axes, gain, {});
  });
}

SDVariable groupNorm(const Argument& x, int groups, In gain, In bias, const GroupNormAttrs& attrs) {
  return build("groupNorm", x, [&] {
    checkNorm(x, attrs.epsilon);
    const int channels = channelAxisOf(Input(x), attrs.dataFormat);
    const Axes axes = otherAxes({0, channels}, x.shape().rank() + 1);
    const SDVariable y = standardize(splitAxis(x, channels, {groups, -1}), axes, attrs.epsilon).y;
    return affine(reshapeLike(y, x), x, channels, gain, bias);
  });
}

SDVariable batchNorm(const Argument& x, In gain, In bias, In runningMean, In runningVariance,
                     const BatchNormAttrs& attrs) {
  return build("batchNorm", x, [&] {
    checkNorm(x, attrs.epsilon);
    if (std::isnan(attrs.momentum) || attrs.momentum < 0 || attrs.momentum > 1)
      fail("momentum must be from 0 to 1, not {}", attrs.momentum);
    const int channels = channelAxisOf(Input(x), attrs.dataFormat);
    const Axes axes = otherAxes(channels, x.shape().rank());
    if (runningMean.empty() && runningVariance.empty() && !attrs.frozen)
      return affine(overBatch(x, channels, attrs.epsilon).y, x, channels, gain, bias);

    for (const auto& [statistic, role] :
         {std::pair(runningMean, "runningMean"), {runningVariance, "runningVariance"}}) {
      if (statistic.empty())
        fail("{} is empty; give both statistics, or, unless they are frozen, neither", role);
      along(x, channels, statistic, role);
      if (!attrs.frozen && statistic.variableType() != VariableType::State)
        fail("{} must be a state, to be tracked; or else set .frozen", Input(statistic, role));
    }
    SDVariable unscaled = x - along(x, channels, runningMean, "runningMean");
    SDVariable scale = rsqrt(along(x, channels, runningVariance, "runningVariance") + attrs.epsilon);
    scale = affine(scale, x, channels, gain, {});
    if (!attrs.frozen) {
      if (runningMean.isSame(runningVariance))
        fail("the running mean and variance must be two states, not both {}", Input(runningMean));
      const SDVariable gate = trainingGate(x, {gain, bias});
      const SDVariable count = termCount(x, axes);
      const Standardized batch = overBatch(x, channels, attrs.epsilon);
      const SDVariable unbiased = batch.variance * (count / maximum(count - 1, 1));
      // Tracking copies what it passes on, so it is given the gain and not the whole batch.
      SDVariable ofBatch = affine(onesLike(scale), x, channels, gain, {});
      const SDVariable isSound = isFinite(batch.mean);
      ofBatch =
          tracked(ofBatch, runningMean, batch.mean, logicalAnd(isSound, count > 0), gate, attrs.momentum);
      ofBatch =
          tracked(ofBatch, runningVariance, unbiased, logicalAnd(isSound, count > 1), gate, attrs.momentum);
      unscaled = where(gate, batch.y, unscaled);
      scale = where(gate, ofBatch, scale);
    }
    return affine(unscaled * scale, x, channels, {}, bias);
  });
}

}  // namespace dodiff
