#include "dodiff/io/built_in_ops.hpp"

#include "autodiff/built_in_op.hpp"
#include "broadcast/registry.hpp"
#include "ops/catalogue.hpp"
#include "solvers/registry.hpp"

namespace dodiff {

const OpRegistry& builtInOps() {
  static const OpRegistry all = [] {
    OpRegistry registry;
    detail::registerPrimitives(registry);
    detail::registerCatalogue(registry);
    detail::registerBroadcastFamily(registry);
    detail::registerBiasAdd(registry);
    detail::registerSolvers(registry);
    return registry;
  }();
  return all;
}

}  // namespace dodiff
