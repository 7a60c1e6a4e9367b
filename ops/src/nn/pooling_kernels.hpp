// Pooling of NHWC images x into y, and the adjoints.
#pragma once

#include "autodiff/kernel.hpp"
#include "nn/windows.hpp"

namespace dodiff::detail {

struct Pooling {
  DataType type;
  std::int64_t images;
  Windows rows, columns;
  std::int64_t channels;
  bool countPadding;
};

/// From each window of the first input, the element where the second has its maximum.
Kernel pickAtMaximaKernel(const Pooling& pooling);

/// Adds each element of the first input where its window of the second has its maximum.
Kernel addAtMaximaKernel(const Pooling& pooling);

Kernel averageKernel(const Pooling& pooling);
Kernel spreadAverageKernel(const Pooling& pooling);

}  // namespace dodiff::detail
