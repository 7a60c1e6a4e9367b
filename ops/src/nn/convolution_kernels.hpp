// A convolution y of NHWC images x with an HWIO filter w, and its two gradients.
#pragma once

#include "autodiff/kernel.hpp"
#include "nn/windows.hpp"

namespace dodiff::detail {

struct Convolution {
  DataType type;
  std::int64_t images;
  Windows rows, columns;
  std::int64_t groups, inputs, outputs;  // the last two are the channels of one group
};

/// Their first two inputs are x and w; y and w; and x and y.
Kernel convolutionKernel(const Convolution& convolution);
Kernel inputGradientKernel(const Convolution& convolution);
Kernel filterGradientKernel(const Convolution& convolution);

}  // namespace dodiff::detail
