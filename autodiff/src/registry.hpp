// Each file of ops registers its own.
#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff::detail {

void registerBasis(OpRegistry& registry);
void registerBlocks(OpRegistry& registry);
void registerBranch(OpRegistry& registry);
void registerBroadcasting(OpRegistry& registry);
void registerCast(OpRegistry& registry);
void registerChain(OpRegistry& registry);
void registerCustomGradient(OpRegistry& registry);
void registerNudge(OpRegistry& registry);
void registerPermute(OpRegistry& registry);
void registerPickedSizes(OpRegistry& registry);
void registerPremise(OpRegistry& registry);
void registerRequire(OpRegistry& registry);
void registerRunContext(OpRegistry& registry);
void registerScan(OpRegistry& registry);
void registerTermCount(OpRegistry& registry);
void registerTrial(OpRegistry& registry);
void registerViews(OpRegistry& registry);
void registerWhileLoop(OpRegistry& registry);

}  // namespace dodiff::detail
