#pragma once

#include "linalg/tiles/tile_spec.hpp"

namespace dodiff::detail {

/// How many positions a tile has. With `stripRows`, its rows divide that many.
std::int64_t tileSize(const TileSpec& spec, std::int64_t stripRows);

}  // namespace dodiff::detail
