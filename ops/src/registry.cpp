#include "registry.hpp"

#include "ops/catalogue.hpp"

namespace dodiff::detail {

void registerCatalogue(OpRegistry& registry) {
  registerActivations(registry);
  registerArgmax(registry);
  registerArithmetic(registry);
  registerComparison(registry);
  registerComplex(registry);
  registerConcat(registry);
  registerCrossEntropy(registry);
  registerCumulative(registry);
  registerExponential(registry);
  registerFold(registry);
  registerGather(registry);
  registerLogic(registry);
  registerMatMul(registry);
  registerOrdering(registry);
  registerPermute(registry);
  registerQuantizedMaxPool(registry);
  registerRounding(registry);
  registerSampledProduct(registry);
  registerScatter(registry);
  registerShapeOps(registry);
  registerSlice(registry);
  registerSoftmax(registry);
  registerSort(registry);
  registerSparseMatMul(registry);
  registerSpecial(registry);
  registerSum(registry);
  registerTrigonometric(registry);
}

}  // namespace dodiff::detail
