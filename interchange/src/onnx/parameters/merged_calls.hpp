#pragma once

#include "onnx/parameters/fx_program.hpp"

namespace dodiff::detail::interchange {

/// The exporter merges two layers that are equal and have the same input, as two fresh norms side by side. A
/// reader's note still names the lost call, such as "layer_norm_1". This adds it again, if there are unseen
/// parameters that it may have had.
void restoreMergedCalls(FxProgram& program, StoredWeights& weights);

}  // namespace dodiff::detail::interchange
