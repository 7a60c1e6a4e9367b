#pragma once

#include <cstddef>
#include <cstdint>

#include "linalg/array/strides.hpp"

namespace dodiff::detail {

/// Copies a matrix of elements of `size` bytes. A dimension's strides are the source's, then the target's.
/// Short rows, repeated elements and transposes all move whole registers, and touch no other byte.
void copyMatrix(std::int64_t size, const std::byte* from, const Dimension& rows, const Dimension& columns,
                std::byte* to);

}  // namespace dodiff::detail
