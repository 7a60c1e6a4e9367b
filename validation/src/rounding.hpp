#pragma once

#include "linalg/array/type_set.hpp"

namespace dodiff::detail {

/// That of a few hundred operations on numbers of size 1.
inline double roundingIn(DataType type) {
  if (!types::differentiable.has(type)) return 0;
  return realTypeOf(type) == DataType::Float32 ? 2e-5 : 1e-13;
}

}  // namespace dodiff::detail
