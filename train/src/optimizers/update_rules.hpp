// Each updater's formula, for one var.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "dodiff/autodiff/plan.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/train/updaters.hpp"

#include "linalg/array/type_set.hpp"
#include "optimizers/read_rows.hpp"
#include "optimizers/updater_states.hpp"

namespace dodiff::detail {

/// Throws on a setting that is out of its range.
void checkSettings(const Updater& updater);

/// Such as "Sgd{learningRate 0.1, momentum 0, nesterov false}". A schedule shows as a hash of its formula.
std::string describe(const Updater& updater, Graph& graph);

/// Whether its settings keep a step far from overflow, given moderate gradients, states and rates.
bool isModerate(const Updater& updater);

/// The share of a var that a step at rate 1 takes off: `extra`, and the updater's own.
double decayOf(const Updater& updater, double extra);

/// Returns one of a var's states, in a type and shape.
using StateSource = std::function<SDVariable(UpdaterState which, const TensorType& type)>;

/// Whether it leaves an element as it is, and its states, where the gradient is 0.
bool restsOnZero(const Updater& updater);

/// What one var's step is to do.
struct VarChange {
  SDVariable whole = {};  // the gradient of all that is not among the rows; empty if that is to stay as it is
  const ReadRows* rows = nullptr;
  double decay = 0;
  bool isLazy = false;
  SDVariable rateFactor = {};  // as in OfFit
};

/// The updates of w, and of the updater's states for it; and the Float64 rate of the step.
std::pair<std::vector<Update>, SDVariable> addStep(const Updater& updater, const SDVariable& w,
                                                   const VarChange& asked, const StateSource& states);

/// Empty if it has none.
const Schedule& scheduleOf(const Updater& updater);

/// Applies a real function to the real and the imaginary parts of complex arguments, each on its own.
template <class Function, class... Variables>
SDVariable byParts(const Function& function, const SDVariable& first, const Variables&... others) {
  if (!types::complex.has(first.dataType())) return function(first, others...);
  return makeComplex(function(real(first), real(others)...), function(imag(first), imag(others)...));
}

}  // namespace dodiff::detail
