#include "registry.hpp"

#include "ops/catalogue.hpp"

namespace dodiff::detail {

void registerCatalogue(OpRegistry& registry) {
  registerActivations(registry);
  registerArgmax(registry);
  registerArithmetic(registry);
  registerAttention(registry);
  registerBits(registry);
  registerCodeProduct(registry);
  registerComparison(registry);
  registerComplex(registry);
  registerConcat(registry);
  registerConvolution(registry);
  registerCumulative(registry);
  registerDecompositions(registry);
  registerDeterminant(registry);
  registerExponential(registry);
  registerLu(registry);
  registerReducers(registry);
  registerGather(registry);
  registerGatherRelatives(registry);
  registerLabels(registry);
  registerLastPlaces(registry);
  registerLogic(registry);
  registerMatMul(registry);
  registerMovingAverage(registry);
  registerOrdering(registry);
  registerPooling(registry);
  registerQuantizedMaxPool(registry);
  registerRandom(registry);
  registerRounding(registry);
  registerSampledProduct(registry);
  registerScatter(registry);
  registerSearch(registry);
  registerShapeOps(registry);
  registerSlice(registry);
  registerSoftmax(registry);
  registerSolve(registry);
  registerSort(registry);
  registerSparseMatMul(registry);
  registerSpecial(registry);
  registerStandardize(registry);
  registerSum(registry);
  registerTrigonometric(registry);
}

}  // namespace dodiff::detail
