#pragma once

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff::detail {

/// As NDArray::normal, but evenly between two bounds, and in a floating type.
NDArray drawUniform(const Shape& shape, DataType type, std::uint64_t seed, double low, double high);

}  // namespace dodiff::detail
