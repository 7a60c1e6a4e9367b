#include "onnx/ops/families.hpp"

namespace dodiff::detail::interchange {

const Tables& onnxTables() {
  static const Tables tables = {onnxActivations(), onnxArithmetic(),   onnxAttention(),     onnxControlFlow(),
                                onnxConvolution(), onnxGenerators(),   onnxGrids(),         onnxIndexing(),
                                onnxLosses(),      onnxMatrices(),     onnxNormalization(), onnxParts(),
                                onnxPooling(),     onnxQuantization(), onnxRecurrent(),     onnxReductions(),
                                onnxResampling(),  onnxShapes()};
  return tables;
}

}  // namespace dodiff::detail::interchange
