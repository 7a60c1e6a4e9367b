#pragma once

#include "linalg/tiles/tile_spec.hpp"

namespace dodiff::detail {

/// Softmax, or its logarithm, of each row of a floating type.
RowLoop softmaxOfRows(DataType type, bool logarithm);

}  // namespace dodiff::detail
