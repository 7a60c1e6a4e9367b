// The dependence of the steps that are data, and have no body.
#pragma once

#include "autodiff/dependence.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

void trace(const TileSpec& tiles, Dependence& step);
void trace(const ProductSpec& product, Dependence& step);
void trace(const CopyStep& copy, Dependence& step);
void trace(const SumSpec& sum, Dependence& step);
void trace(const GatherStep& gather, Dependence& step);
void trace(const ScatterStep& scatter, Dependence& step);
void trace(const MatrixStep& matrices, Dependence& step);
void trace(const AttentionSpec& attention, Dependence& step);
void trace(const ConvolutionStep& convolution, Dependence& step);
void trace(const PoolingStep& pooling, Dependence& step);

}  // namespace dodiff::detail
