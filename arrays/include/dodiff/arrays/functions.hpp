// The most used ops on arrays, computed at once into a new array. Each is as its namesake for variables. For
// any other op, use compute.
#pragma once

#include <source_location>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"
#include "dodiff/ops/reduce.hpp"

namespace dodiff {

/// An array, with the caller's line for error messages. Callers need not name it.
class ArrayArgument : public NDArray {
 public:
  ArrayArgument(const NDArray& array, std::source_location location = std::source_location::current())
      : NDArray(array), location_(location) {}

  const std::source_location& location() const { return location_; }

 private:
  std::source_location location_;
};

NDArray transpose(const ArrayArgument& a);
NDArray permute(const ArrayArgument& a, const Axes& order);
NDArray matmul(const NDArray& a, const NDArray& b,
               std::source_location location = std::source_location::current());
NDArray concat(const std::vector<NDArray>& parts, int axis = 0,
               std::source_location location = std::source_location::current());

NDArray sum(const ArrayArgument& a);
NDArray sum(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs = {});
NDArray mean(const ArrayArgument& a);
NDArray mean(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs = {});
NDArray max(const ArrayArgument& a);
NDArray max(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs = {});
NDArray min(const ArrayArgument& a);
NDArray min(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs = {});

NDArray argmax(const ArrayArgument& a);
NDArray argmax(const ArrayArgument& a, int axis, const ReduceAttrs& attrs = {});
NDArray argmin(const ArrayArgument& a);
NDArray argmin(const ArrayArgument& a, int axis, const ReduceAttrs& attrs = {});

}  // namespace dodiff
