#pragma once

#include "linalg/tiles/tile_spec.hpp"

namespace dodiff::detail {

/// Softmax, or its logarithm, of each row of a floating type.
TileSpec::MapRows softmaxOfRows(DataType type, bool logarithm, std::int64_t elements);

}  // namespace dodiff::detail
