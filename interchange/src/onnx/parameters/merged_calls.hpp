#pragma once

#include "onnx/parameters/fx_program.hpp"

namespace dodiff::detail::interchange {

/// The exporter merges two layers that are equal and have the same input, as two fresh norms side by side. A
/// reader's note still names the lost call, such as "layer_norm_1". This adds it again, if there are unseen
/// parameters that it may have had.
void restoreMergedCalls(FxProgram& program, StoredWeights& weights);

/// A parameter that is split, as those of a cross-attention are, is read by a node with no note. That node is
/// merged with its equals in other modules, and so is all after it that has the same inputs, such as the keys
/// and values of a memory. This gives each module that reads those its own, if it has an unseen parameter.
void restoreMergedSplits(FxProgram& program, StoredWeights& weights);

}  // namespace dodiff::detail::interchange
