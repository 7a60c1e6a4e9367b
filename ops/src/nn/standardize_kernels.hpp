#pragma once

#include <cstdint>

#include "autodiff/kernel.hpp"

namespace dodiff::detail {

/// An array seen as [blocks, lines, groups, run]. Each group of each block has its own statistics, which are
/// taken over its run in every line.
struct Grouping {
  std::int64_t blocks = 1, lines = 1, groups = 1, run = 1;
};

/// The kernel of the op "standardize".
Kernel standardizeKernel(const KernelRequest& request, Grouping grouping, bool centred);

}  // namespace dodiff::detail
