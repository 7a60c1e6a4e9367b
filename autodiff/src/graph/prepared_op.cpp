#include "autodiff/prepared_op.hpp"

#include "autodiff/shared_kernels.hpp"
#include "linalg/array_access.hpp"

namespace dodiff::detail {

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
  Kernel kernel = Access::prepare(op, {inputTypes, outputTypes, noConstants});
  if (kernel.isView()) return copyValues(inputs[0], outputs[0]);
  completeKernel(kernel);
  kernel.run({from.data(), to.data(), allocateBytes(kernel.scratchBytes).get()});
}

}  // namespace dodiff::detail
