// Attention written out in other ops, with an array of all the scores. The kernels do not cover derivatives
// past the first, or those in a mask, so their rules are made of this.
#pragma once

#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff::detail {

/// Of a node of attention, or of its gradient.
class AttentionFormulas {
 public:
  /// If `guards`, a hidden key or value may be NaN or infinite, as it may for the kernels.
  AttentionFormulas(const DifferentialFunction& op, bool guards);

  SDVariable result() const;

  /// Those of the query, the key, the value and the scores, in the scores' batch.
  SDVariables gradients(const SDVariable& upstream) const;

  /// Takes the gradients of the first three of those, of which some may be empty. Gives those of the same
  /// four, and then of the upstream gradient.
  SDVariables secondGradients(const SDVariable& upstream, const SDVariables& ofGradients) const;

 private:
  SDVariable dropped(const SDVariable& x) const;
  SDVariable meanOf(const SDVariable& x) const;

  const DifferentialFunction& op_;
  Attributes attributes_;
  SDVariable scale_, query_, key_, value_, weights_;
};

/// Whether the mask is the constant that stands for none.
bool hidesNothing(const SDVariable& mask);

}  // namespace dodiff::detail
