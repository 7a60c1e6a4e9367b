#include "registry.hpp"

#include "autodiff/built_in_op.hpp"

namespace dodiff::detail {

void registerPrimitives(OpRegistry& registry) {
  registerBasis(registry);
  registerBlocks(registry);
  registerBranch(registry);
  registerBroadcasting(registry);
  registerCast(registry);
  registerChain(registry);
  registerCustomGradient(registry);
  registerNudge(registry);
  registerPermute(registry);
  registerPickedSizes(registry);
  registerPremise(registry);
  registerRequire(registry);
  registerRunContext(registry);
  registerScan(registry);
  registerTermCount(registry);
  registerTrial(registry);
  registerViews(registry);
  registerWhileLoop(registry);
}

}  // namespace dodiff::detail
