// A step of training, written as graph ops, so that one plan runs all of it.
#pragma once

#include <concepts>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/plan.hpp"
#include "dodiff/train/updaters.hpp"

namespace dodiff {

/// Vars that are trained otherwise than the rest.
struct UpdaterGroup {
  SDVariables variables = {};
  std::optional<Updater> updater = {};      // by default that of the rest
  std::optional<double> learningRate = {};  // in place of that updater's
};

/// The first six act in the order that they are listed. None changes the loss that is reported.
struct MinimizeOptions {
  VariableChoice variables = {};  // the vars to train, of those that the loss depends on; by default, all
  std::optional<double> clipValue = {};  // holds each element of a gradient within this of 0
  std::optional<double> clipNorm = {};   // scales all gradients alike, so that their norm is at most this
  double l1 = 0;                         // adds l1 * sign(w) to a gradient
  double l2 = 0;                         // adds l2 * w: PyTorch's weight_decay in all but AdamW
  double weightDecay = 0;                // shrinks w by the learning rate times this, on top of AdamW's own
  VariableChoice regularized = {};       // the vars that l1, l2 and either decay act on; by default, all
  std::string name = {};  // calls with one name share the updater's states; by default, those of one loss do

  /// For a var that the loss reads only by `gather`: a step leaves the other rows as they are, with their
  /// moments. With Adam, these are the steps of PyTorch's SparseAdam.
  bool lazy = false;

  std::vector<UpdaterGroup> groups = {};  // of the trained vars; clipNorm still takes the norm of all
};

/// The updates of one step down a floating loss, which is summed if it is not a scalar.
///
/// The updater keeps its states in the graph, under names such as "w/adam/m" for a var "w". A later call
/// for the same loss takes them up, also in a graph that was loaded. Another loss gets states of its own.
/// A schedule goes on only with the same updater, and it is an error if it has already ended at a rate of 0.
std::vector<Update> minimize(const Argument& loss, const Adam& updater, const MinimizeOptions& options = {});

/// (A template, so that an updater in plain braces is Adam.)
template <class = void>
std::vector<Update> minimize(const Argument& loss, const Updater& updater,
                             const MinimizeOptions& options = {});

/// The same for gradients of your own: one for each of `options.variables`.
std::vector<Update> applyGradients(const SDVariables& gradients, const Updater& updater,
                                   const MinimizeOptions& options,
                                   std::source_location location = std::source_location::current());

/// Sets all updaters' states to zero, so that they and their schedules start anew.
void resetUpdaters(SameDiff& sd);

}  // namespace dodiff
