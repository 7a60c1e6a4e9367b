// The calls that run the steps of array_steps.hpp.
#pragma once

#include "autodiff/program/array_steps.hpp"

namespace dodiff::detail {

Kernel hostCallOf(const GatherStep& gather);
Kernel hostCallOf(const ScatterStep& scatter);
Kernel hostCallOf(const ConvolutionStep& convolution);
Kernel hostCallOf(const PoolingStep& pooling);
Kernel hostCallOf(const MatrixStep& step);

/// A pool's adjoint, in its step's own type. Windows may overlap, so a strip is all of an image.
struct PoolSpreader {
  Strips strips() const;
  static std::size_t scratchBytes() { return 0; }
  static Factors prepare(Factors given, void* /*scratch*/) { return given; }
  void multiplyStrip(std::int64_t image, void* out, const Factors& inputs) const {
    spread(pooling, image, out, inputs);
  }

  PoolingStep pooling;
  void (*spread)(const PoolingStep& pooling, std::int64_t image, void* out, const Factors& inputs);
};
PoolSpreader spreaderOf(const PoolingStep& pooling);

}  // namespace dodiff::detail
