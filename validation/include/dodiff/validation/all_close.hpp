#pragma once

#include <optional>

#include "dodiff/autodiff/report.hpp"
#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

/// An element may be off by `relative` times the expected one, plus `absolute`; one that is not given is 0.
/// If neither is, it may be off by the rounding of a few hundred operations on the largest expected element:
/// 2e-5 of it in single precision, 1e-13 in double, and nothing in an integer type.
struct Tolerance {
  std::optional<double> relative = {};
  std::optional<double> absolute = {};
};

/// Whether the arrays have the same type and shape, and close elements. NaN is close to NaN, and an infinity
/// to itself.
Report allClose(const NDArray& actual, const NDArray& expected, const Tolerance& tolerance = {});

}  // namespace dodiff
