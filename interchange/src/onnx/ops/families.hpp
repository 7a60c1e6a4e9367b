// ONNX's operators, by family.
#pragma once

#include "import/mapping.hpp"

namespace dodiff::detail::interchange {

Table onnxActivations();
Table onnxArithmetic();
Table onnxAttention();
Table onnxControlFlow();
Table onnxConvolution();
Table onnxGenerators();
Table onnxGrids();
Table onnxIndexing();
Table onnxLosses();
Table onnxMatrices();
Table onnxNormalization();
Table onnxParts();
Table onnxPooling();
Table onnxQuantization();
Table onnxRecurrent();
Table onnxReductions();
Table onnxResampling();
Table onnxShapes();

using Activation = std::function<SDVariable(In)>;
/// One that a recurrent operator names. It takes its parameters from the front of the two lists.
Activation activationNamed(const std::string& name, std::vector<double>& alphas, std::vector<double>& betas);

/// Conv, but for its bias, of other operands than the node's own.
SDVariable convolved(N n, In x, In filter);

}  // namespace dodiff::detail::interchange
