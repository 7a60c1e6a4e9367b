// Updaters. They are written as graph ops, so one plan runs a whole training step.
#pragma once

#include <concepts>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/plan.hpp"

namespace dodiff {

/// Plain gradient descent.
struct Sgd {
  double learningRate = 1e-2;
};

/// Kingma and Ba's Adam, with epsilon added after the bias correction, as in PyTorch.
struct Adam {
  double learningRate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

struct MinimizeOptions {
  SDVariables variables = {};  // the vars to train; if none, all that the loss depends on
};

namespace detail {
std::vector<Update> minimizeBySgd(const Argument& loss, const Sgd& updater, const MinimizeOptions& options);
}

/// The updates of one step down a floating loss, which is summed if it is not a scalar.
///
/// For a var "w", Adam keeps the states "w/adam/m", "w/adam/v" and "w/adam/step". A later call takes them
/// up, so training can go on with another rate.
std::vector<Update> minimize(const Argument& loss, const Adam& updater, const MinimizeOptions& options = {});

template <std::same_as<Sgd> Updater>
std::vector<Update> minimize(const Argument& loss, const Updater& updater,
                             const MinimizeOptions& options = {}) {
  return detail::minimizeBySgd(loss, updater, options);
}

}  // namespace dodiff
