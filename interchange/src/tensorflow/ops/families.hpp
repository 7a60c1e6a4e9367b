// TensorFlow's operators, by family.
#pragma once

#include "autodiff/rule_ops.hpp"
#include "import/mapping.hpp"
#include "rearranging.hpp"
#include "tensorflow/types.hpp"

namespace dodiff::detail::interchange {

Table tensorFlowArithmetic();
Table tensorFlowNetworks();
Table tensorFlowQuantization();
Table tensorFlowShapes();

}  // namespace dodiff::detail::interchange
