#include "registry.hpp"

#include "ops/catalogue.hpp"

namespace dodiff::detail {

void registerCatalogue(OpRegistry& registry) {
  registerActivations(registry);
  registerArgmax(registry);
  registerArithmetic(registry);
  registerComparison(registry);
  registerComplex(registry);
  registerCrossEntropy(registry);
  registerExponential(registry);
  registerMatMul(registry);
  registerOrdering(registry);
  registerPermute(registry);
  registerQuantizedMaxPool(registry);
  registerSampledProduct(registry);
  registerSoftmax(registry);
  registerSparseMatMul(registry);
  registerSum(registry);
}

}  // namespace dodiff::detail
