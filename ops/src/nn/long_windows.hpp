// Single precision for windows so long that a plain sum over one would lose digits.
#pragma once

#include <functional>

#include "autodiff/kernel.hpp"

namespace dodiff::detail {

/// `prepare(type)` gives the kernel of an op with one output, in a floating type. If a Float32 sum `isLong`,
/// the first `read` inputs are converted, and the Float64 kernel runs on them.
Kernel widenedIf(bool isLong, const KernelRequest& request, std::size_t read,
                 const std::function<Kernel(DataType)>& prepare);

}  // namespace dodiff::detail
