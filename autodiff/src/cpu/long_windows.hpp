// Single precision for windows so long that a plain sum over one would lose digits.
#pragma once

#include <array>
#include <cstdint>

#include "autodiff/kernel.hpp"

namespace dodiff::detail {

/// A Float32 kernel that converts two inputs, runs a Float64 kernel on them, and converts its one output
/// back. `counts` are the elements of those three.
Kernel widened(const Kernel& wide, const std::array<std::int64_t, 3>& counts);

}  // namespace dodiff::detail
