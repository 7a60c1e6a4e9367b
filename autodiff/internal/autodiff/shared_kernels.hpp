// linalg's prepared loops as the kernels of ops.
#pragma once

#include <span>

#include "autodiff/kernel.hpp"
#include "linalg/element_map.hpp"
#include "linalg/summation.hpp"

namespace dodiff::detail {

/// `strides` walk each input as the output is walked.
Kernel elementwiseKernel(const ElementCode& code, const KernelRequest& request,
                         std::span<const Strides> strides);

/// Fills the output from the first input, walked by `strides`. A view where that changes nothing.
Kernel copyKernel(const KernelRequest& request, const Strides& strides);

/// The forward kernel that copyKernel stands for.
void copyRuns(const NDArray& in, const Strides& strides, const NDArray& out);

/// Sums the first input. A view where that changes nothing.
Kernel sumKernel(const SumSpec& spec);

}  // namespace dodiff::detail
