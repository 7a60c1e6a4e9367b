#include "tensorflow/ops/families.hpp"

namespace dodiff::detail::interchange {

const Tables& tensorFlowTables() {
  static const Tables tables = {tensorFlowArithmetic(), tensorFlowNetworks(), tensorFlowQuantization(),
                                tensorFlowShapes()};
  return tables;
}

}  // namespace dodiff::detail::interchange
