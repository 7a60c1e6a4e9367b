// Each updater's formula, for one var.
#pragma once

#include <vector>

#include "dodiff/autodiff/plan.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/train/updaters.hpp"

#include "linalg/type_set.hpp"

namespace dodiff::detail {

/// Throws on a setting that is out of its range.
void checkSettings(const Updater& updater);

struct Decay {
  bool applies;
  double extra;  // beside the updater's own
};

/// Appends the updates of w, and of the updater's states for it.
void addStep(const Updater& updater, const SDVariable& w, const SDVariable& gradient, const Decay& decay,
             std::vector<Update>& updates);

/// Applies a real function to the real and the imaginary parts of complex arguments, each on its own.
template <class Function, class... Variables>
SDVariable byParts(const Function& function, const SDVariable& first, const Variables&... others) {
  if (!types::complex.has(first.dataType())) return function(first, others...);
  return makeComplex(function(real(first), real(others)...), function(imag(first), imag(others)...));
}

}  // namespace dodiff::detail
