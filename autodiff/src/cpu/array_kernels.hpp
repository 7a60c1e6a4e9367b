// The calls that run the steps of array_steps.hpp.
#pragma once

#include "autodiff/program/array_steps.hpp"
#include "linalg/product/indexed_product.hpp"

namespace dodiff::detail {

Kernel hostCallOf(const GatherStep& gather);
Kernel hostCallOf(const ScatterStep& scatter);
Kernel hostCallOf(const ConvolutionStep& convolution);
Kernel hostCallOf(const PoolingStep& pooling);
Kernel hostCallOf(const MatrixStep& step);

/// A forward convolution, in its own type, as a product of x and w.
IndexedProduct forwardProductOf(const ConvolutionStep& conv);

}  // namespace dodiff::detail
