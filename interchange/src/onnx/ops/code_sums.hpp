// The exact sums of products of 8-bit codes, less their zero points, as Int32. A zero point may be empty.
#pragma once

#include "import/mapping.hpp"

namespace dodiff::detail::interchange {

/// The codes less their zero point.
SDVariable centered(In codes, In zeroPoint, DataType type);

/// A zero point is one for all, or one for each row of a, or for each column of b.
SDVariable productOfCodes(In a, In aZero, In b, In bZero);

/// Of the node's first input.
SDVariable convolutionOfCodes(N n, In xZero, In filter, In filterZero);

}  // namespace dodiff::detail::interchange
