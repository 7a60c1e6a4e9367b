#pragma once

#include "autodiff/checks.hpp"
#include "linalg/array/shape_rules.hpp"

namespace dodiff::detail {

/// The size of an axis on which a layer's variables depend. Throws if it is open.
inline std::int64_t knownSize(const SDVariable& x, int axis) {
  const Input input(x);
  const std::int64_t size = input.shape[input.axis(axis)];
  if (size == unknownSize) {
    fail("{} has shape {}, but the layer's variables need the size of its axis {}", input, input.shape, axis);
  }
  return size;
}

}  // namespace dodiff::detail
