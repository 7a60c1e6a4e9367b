#pragma once

#include <limits>

#include "linalg/array/type_set.hpp"

namespace dodiff::detail {

/// Machine epsilon of a floating or complex type.
inline double epsilonOf(DataType type) {
  return realTypeOf(type) == DataType::Float32 ? std::numeric_limits<float>::epsilon()
                                               : std::numeric_limits<double>::epsilon();
}

}  // namespace dodiff::detail
