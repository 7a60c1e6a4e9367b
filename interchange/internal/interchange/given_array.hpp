#pragma once

#include <cstring>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail::interchange {

/// An array that a user gives, in the type that a model takes, unless more than floating precision would be
/// lost; then as it is. NumPy's own types are Float64 and Int64, which few models take.
inline NDArray convertedTo(const NDArray& array, DataType type) {
  if (array.dataType() == type || types::complex.has(array.dataType())) return array;
  const NDArray converted = array.castTo(type);
  if (types::differentiable.has(type) || array.elementCount() == 0) return converted;
  const NDArray back = converted.castTo(array.dataType());
  return std::memcmp(rawData(array), rawData(back), byteCount(array)) == 0 ? converted : array;
}

}  // namespace dodiff::detail::interchange
