// The calls that run the steps of array_steps.hpp.
#pragma once

#include "autodiff/program/array_steps.hpp"

namespace dodiff::detail {

Kernel hostCallOf(const GatherStep& gather);
Kernel hostCallOf(const ScatterStep& scatter);
Kernel hostCallOf(const ConvolutionStep& convolution);
Kernel hostCallOf(const PoolingStep& pooling);
Kernel hostCallOf(const MatrixStep& step);

}  // namespace dodiff::detail
