// The loop that the recurrent networks share.
#pragma once

#include <functional>

#include "dodiff/ops/sequence.hpp"

namespace dodiff::detail {

struct Cell {
  int gates;
  std::size_t states;
  /// The next states, of which the first is the hidden one, from the two linear terms of the gates.
  std::function<SDVariables(const SDVariable& fromInput, const SDVariable& fromHidden,
                            const SDVariables& states)>
      next;
};

/// The equal parts of the last axis.
SDVariables gatesOf(const SDVariable& terms, int count);

Recurrence recur(const Cell& cell, const SDVariable& x, const RecurrentWeights& weights,
                 const RecurrentAttrs& attrs);

}  // namespace dodiff::detail
