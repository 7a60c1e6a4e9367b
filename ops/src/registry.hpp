// Each file of ops registers its own.
#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff::detail {

void registerActivations(OpRegistry& registry);
void registerArgmax(OpRegistry& registry);
void registerArithmetic(OpRegistry& registry);
void registerComparison(OpRegistry& registry);
void registerComplex(OpRegistry& registry);
void registerCrossEntropy(OpRegistry& registry);
void registerExponential(OpRegistry& registry);
void registerMatMul(OpRegistry& registry);
void registerOrdering(OpRegistry& registry);
void registerPermute(OpRegistry& registry);
void registerQuantizedMaxPool(OpRegistry& registry);
void registerSampledProduct(OpRegistry& registry);
void registerSoftmax(OpRegistry& registry);
void registerSparseMatMul(OpRegistry& registry);
void registerSum(OpRegistry& registry);

}  // namespace dodiff::detail
