#pragma once

#include <span>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail {

/// Calls `visit` with the array's real numbers, two for each complex element.
template <class Visit>
auto withParts(const NDArray& array, const Visit& visit) {
  return dispatch<types::floating>(realTypeOf(array.dataType()), [&]<class T>() {
    return visit(std::span(static_cast<T*>(writableData(array)), byteCount(array) / sizeof(T)));
  });
}

/// The same, only to read them.
template <class Visit>
auto readingParts(const NDArray& array, const Visit& visit) {
  return dispatch<types::floating>(realTypeOf(array.dataType()), [&]<class T>() {
    return visit(std::span(static_cast<const T*>(rawData(array)), byteCount(array) / sizeof(T)));
  });
}

}  // namespace dodiff::detail
