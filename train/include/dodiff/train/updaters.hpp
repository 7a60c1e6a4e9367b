// Each updater takes the steps of its namesake in PyTorch.
#pragma once

#include <variant>

#include "dodiff/train/schedules.hpp"

namespace dodiff {

/// Plain descent, with momentum if you ask.
struct Sgd {
  double learningRate = 1e-2;
  double momentum = 0;
  bool nesterov = false;
  Schedule schedule = {};
};

/// Steps by the mean gradient over the root of its mean square, both corrected for their start at 0.
struct Adam {
  double learningRate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  Schedule schedule = {};
};

/// Adam, and each step also shrinks a variable by the learning rate times `weightDecay`.
struct AdamW {
  double learningRate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weightDecay = 1e-2;
  Schedule schedule = {};
};

/// Adam, dividing by the largest second moment so far.
struct AmsGrad {
  double learningRate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  Schedule schedule = {};
};

/// Divides by the root of the sum of all squared gradients so far.
struct AdaGrad {
  double learningRate = 1e-2;
  double epsilon = 1e-10;
  Schedule schedule = {};
};

/// Divides by the root of their running mean.
struct RmsProp {
  double learningRate = 1e-2;
  double decay = 0.99;  // PyTorch's alpha
  double epsilon = 1e-8;
  double momentum = 0;
  Schedule schedule = {};
};

/// The same, times the root of the running mean of its own squared steps.
struct AdaDelta {
  double learningRate = 1;
  double rho = 0.9;
  double epsilon = 1e-6;
  Schedule schedule = {};
};

/// Later releases may add to these.
using Updater = std::variant<Adam, AdamW, AmsGrad, Sgd, AdaGrad, RmsProp, AdaDelta>;

}  // namespace dodiff
