// The norm layers. Those that use a variance centre first, and divide it by n. A gain or a bias may be empty,
// for none.
#pragma once

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/ops/data_format.hpp"

namespace dodiff {

/// What layerNorm and rmsNorm normalise, and what they add under the root.
struct LayerNormAttrs {
  double epsilon = 1e-5;
  int axis = -1;  // this and all later axes are normalised together, and are the shape of the gain and bias
};

/// (x - mean) / sqrt(variance + epsilon) * gain + bias, for each example.
SDVariable layerNorm(const Argument& x, const SDVariable& gain, const SDVariable& bias,
                     const LayerNormAttrs& attrs = {});

/// x over its root mean square, without centring.
SDVariable rmsNorm(const Argument& x, const SDVariable& gain, const LayerNormAttrs& attrs = {});

/// What groupNorm adds to the variance, and where it finds the channels.
struct GroupNormAttrs {
  double epsilon = 1e-5;
  DataFormat dataFormat = DataFormat::NHWC;
};

/// Normalises each of `groups` runs of channels in each example. The gain and bias are by channel.
SDVariable groupNorm(const Argument& x, int groups, const SDVariable& gain, const SDVariable& bias,
                     const GroupNormAttrs& attrs = {});

/// Which statistics batchNorm uses, and how it tracks them.
struct BatchNormAttrs {
  double epsilon = 1e-5;
  double momentum = 0.1;  // the weight of a batch in the running statistics, as in PyTorch
  DataFormat dataFormat = DataFormat::NHWC;
  bool frozen = false;  // use the given statistics in training too; they may then be any variables
};

/// Normalises each channel by the running statistics, which are states. A training plan uses the batch's own
/// instead, and moves the states toward its mean and unbiased variance. One that trains neither the gain nor
/// the bias keeps the states, and normalises by them. With both states empty, every plan uses the batch's.
SDVariable batchNorm(const Argument& x, const SDVariable& gain, const SDVariable& bias,
                     const SDVariable& runningMean, const SDVariable& runningVariance,
                     const BatchNormAttrs& attrs = {});

/// The terms of localResponseNorm.
struct LocalResponseAttrs {
  double alpha = 1e-4;
  double beta = 0.75;
  double bias = 1;
  DataFormat dataFormat = DataFormat::NHWC;
};

/// x / (bias + alpha * m)^beta, where m is the mean square of `size` neighbouring channels, with zeros beyond
/// the ends. An even size takes its extra channel from above, as in ONNX.
SDVariable localResponseNorm(const Argument& x, int size, const LocalResponseAttrs& attrs = {});

}  // namespace dodiff
