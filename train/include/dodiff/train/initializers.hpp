#pragma once

#include <cstdint>
#include <functional>
#include <source_location>
#include <string>

#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff {

/// Makes the first value of a var. Those below take a shape as [window..., inputs, outputs].
using Initializer = std::function<NDArray(const Shape& shape, DataType type, std::uint64_t seed)>;

namespace initializers {

/// Glorot and Bengio's: the variance is gain^2 * 2 / (fan in + fan out).
Initializer xavierUniform(double gain = 1);
Initializer xavierNormal(double gain = 1);

/// He's, for ReLU: the variance is 2 / fan in.
Initializer heUniform();
Initializer heNormal();

/// As a matrix [the other axes, outputs], its rows or its columns, whichever are fewer, are orthogonal, and
/// have length `gain`.
Initializer orthogonal(double gain = 1);

/// Independent draws, or one value throughout.
Initializer normal(double stddev);
Initializer uniform(double low, double high);
Initializer constant(double value);

/// For a shape whose first `axes` axes count separate weights, such as [experts, inputs, outputs], and are no
/// window. Each of those starts as `each` would make it alone, with a seed of its own.
Initializer stacked(const Initializer& each, int axes = 1);

}  // namespace initializers

/// Adds a var. Its seed comes from the graph's and from its whole name, so no other variable changes it.
SDVariable initializedVar(SameDiff& sd, const std::string& name, const Shape& shape,
                          const Initializer& initializer, DataType type = DataType::Float32,
                          std::source_location location = std::source_location::current());

}  // namespace dodiff
