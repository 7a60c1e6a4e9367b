#include "registry.hpp"

#include "autodiff/built_in_op.hpp"

namespace dodiff::detail {

void registerPrimitives(OpRegistry& registry) {
  registerBroadcasting(registry);
  registerCast(registry);
  registerChain(registry);
  registerViews(registry);
}

}  // namespace dodiff::detail
