// Each file of ops registers its own.
#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff::detail {

void registerActivations(OpRegistry& registry);
void registerArgmax(OpRegistry& registry);
void registerArithmetic(OpRegistry& registry);
void registerAttention(OpRegistry& registry);
void registerBits(OpRegistry& registry);
void registerCodeProduct(OpRegistry& registry);
void registerComparison(OpRegistry& registry);
void registerComplex(OpRegistry& registry);
void registerConcat(OpRegistry& registry);
void registerConvolution(OpRegistry& registry);
void registerCumulative(OpRegistry& registry);
void registerDecompositions(OpRegistry& registry);
void registerDeterminant(OpRegistry& registry);
void registerExponential(OpRegistry& registry);
void registerLu(OpRegistry& registry);
void registerReducers(OpRegistry& registry);
void registerGather(OpRegistry& registry);
void registerGatherRelatives(OpRegistry& registry);
void registerLabels(OpRegistry& registry);
void registerLogic(OpRegistry& registry);
void registerMatMul(OpRegistry& registry);
void registerMovingAverage(OpRegistry& registry);
void registerOrdering(OpRegistry& registry);
void registerPooling(OpRegistry& registry);
void registerQuantizedMaxPool(OpRegistry& registry);
void registerRandom(OpRegistry& registry);
void registerRounding(OpRegistry& registry);
void registerSampledProduct(OpRegistry& registry);
void registerLastPlaces(OpRegistry& registry);
void registerScatter(OpRegistry& registry);
void registerSearch(OpRegistry& registry);
void registerShapeOps(OpRegistry& registry);
void registerSlice(OpRegistry& registry);
void registerSoftmax(OpRegistry& registry);
void registerSolve(OpRegistry& registry);
void registerSort(OpRegistry& registry);
void registerSparseMatMul(OpRegistry& registry);
void registerSpecial(OpRegistry& registry);
void registerStandardize(OpRegistry& registry);
void registerSum(OpRegistry& registry);
void registerTrigonometric(OpRegistry& registry);

}  // namespace dodiff::detail
