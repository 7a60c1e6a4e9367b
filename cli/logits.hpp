// Losses take logits, so a model that ends in a sigmoid or a softmax is taken from before it.
#pragma once

#include "model.hpp"

namespace dodiff::cli {

/// Whether the op of this name is a reshape or a permutation.
bool onlyRearranges(std::string_view op);

/// The axis of `to` that is this one of `from`, if a reshape between the two keeps it.
std::optional<int> sameAxis(const Shape& from, int axis, const Shape& to);

struct Logits {
  SDVariable values;  // in the output's shape
  /// That of a softmax, if one axis of the output is that; else the last if there is no softmax.
  std::optional<int> classAxis;
};

/// The output as it would be without a last op of one of these names. Reshapes and permutations may follow
/// it.
Logits logitsOf(const SDVariable& output, const Names& opNames);

}  // namespace dodiff::cli
