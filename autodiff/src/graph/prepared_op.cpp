#include "autodiff/prepared_op.hpp"

#include <algorithm>

#include "autodiff/shared_kernels.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

Kernel kernelOf(const DifferentialFunction& op, const OpTraits& traits, const KernelRequest& request) {
  const auto isEmpty = [](const TensorType& type) { return type.shape.elementCount() == 0; };
  bool isIdle = traits.builtIn && std::ranges::all_of(request.outputs, isEmpty);
  for (std::size_t i = 0; isIdle && i < request.inputs.size(); ++i)
    isIdle = traits.shapeOnly.has(i) || isEmpty(request.inputs[i]);
  return isIdle ? Kernel{[](const Buffers&) {}} : Access::prepare(op, request);
}

void runPrepared(const DifferentialFunction& op, InputArrays inputs, OutputArrays outputs) {
  Types inputTypes;
  Types outputTypes;
  std::vector<const void*> from;
  std::vector<void*> to;
  for (const NDArray& input : inputs) {
    inputTypes.push_back({input.dataType(), input.shape()});
    from.push_back(rawData(input));
  }
  for (const NDArray& output : outputs) {
    outputTypes.push_back({output.dataType(), output.shape()});
    to.push_back(writableData(output));
  }
  const std::vector<const NDArray*> noConstants(inputs.size());
  Kernel kernel = kernelOf(op, Access::traits(op), {inputTypes, outputTypes, noConstants});
  if (kernel.isView()) return copyValues(inputs[0], outputs[0]);
  completeKernel(kernel);
  kernel.run({from.data(), to.data(), allocateBytes(kernel.scratchBytes).get()});
}

}  // namespace dodiff::detail
