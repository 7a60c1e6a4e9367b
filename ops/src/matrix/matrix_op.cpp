#include "matrix/matrix_op.hpp"

#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

MatrixStep matrixStepOf(MatrixStep::Kind kind, const DifferentialFunction& op, const KernelRequest& request,
                        const Triangle& triangle) {
  const auto& [type, first] = request.inputs[0];
  const Shape shape = batchOf(request.inputs.size() == 1 ? first : request.outputs[0].shape);
  std::vector<Strides> strides;
  for (const TensorType& input : request.inputs) {
    strides.push_back(stridesOver(batchOf(input.shape), shape));
    for (std::int64_t& stride : strides.back()) stride *= input.shape[-2] * input.shape[-1];
  }
  const Runs runs(shape, strides);
  std::vector<Dimension> batch = runs.outer;
  batch.push_back(runs.run);

  std::vector<std::size_t> outputBytes;
  bool wantsVectors = false;
  for (const TensorType& output : request.outputs) {
    const Shape ofOne = subShape(output.shape, shape.rank(), output.shape.rank());
    wantsVectors = wantsVectors || (ofOne.rank() == 2 && !request.unusedOutputs.has(outputBytes.size()));
    outputBytes.push_back(byteCount(ofOne, output.dataType));
  }
  const MatrixStep::Sizes sizes{first[-2], first[-1], request.inputs.back().shape[-1]};
  return {kind, type, sizes, std::move(batch), std::move(outputBytes), wantsVectors, triangle, op.arg()};
}

}  // namespace dodiff::detail
