#include "autodiff/prepared_op.hpp"

#include <algorithm>

#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

Kernel kernelOf(const DifferentialFunction& op, const OpTraits& traits, const KernelRequest& request) {
  const auto isEmpty = [](const TensorType& type) { return type.shape.elementCount() == 0; };
  bool isIdle = traits.builtIn && std::ranges::all_of(request.outputs, isEmpty);
  for (std::size_t i = 0; isIdle && i < request.inputs.size(); ++i)
    isIdle = traits.shapeOnly.has(i) || isEmpty(request.inputs[i]);
  return isIdle ? Kernel{[](const Buffers&) {}} : Access::prepare(op, request);
}

void callForward(const DifferentialFunction& op, const std::vector<NDArray>& inputs,
                 const std::vector<NDArray>& outputs) {
  std::vector<NDArray> given = outputs;
  op.forward(inputs, given);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (rawData(given[i]) != rawData(outputs[i])) {
      fail("forward replaced output {}; write into outputs[{}].values<T>() instead", i, i);
    }
  }
}

}  // namespace dodiff::detail
