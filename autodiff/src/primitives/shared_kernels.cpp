#include "autodiff/shared_kernels.hpp"

#include <vector>

namespace dodiff::detail {
namespace {

/// Whether `strides` walk an array of as many elements as `shape` straight through.
bool walksInOrder(const Shape& shape, const Strides& strides) {
  const Runs runs(shape, {&strides, 1});
  return runs.outer.empty() && (runs.run.size == 1 || runs.run.strides[0] == 1);
}

}  // namespace

Kernel elementwiseKernel(const ElementCode& code, const KernelRequest& request,
                         std::span<const Strides> strides) {
  const Shape& shape = request.outputs[0].shape;
  std::vector<DataType> types;
  ArgSet inPlace;
  for (std::size_t i = 0; i < strides.size(); ++i) {
    types.push_back(request.inputs[i].dataType);
    if (types[i] == code.result && walksInOrder(shape, strides[i])) inPlace.add(i);
  }
  return {.run = [map = ElementMap(code, shape, types, strides)](
                     const Buffers& buffers) { map(buffers.outputs[0], buffers.inputs); },
          .inPlace = inPlace,
          .canFail = code.canFail};
}

Kernel copyKernel(const KernelRequest& request, const Strides& strides) {
  const auto& [type, shape] = request.outputs[0];
  if (walksInOrder(shape, strides)) return Kernel::view();
  return elementwiseKernel(conversion(type, type), request, {&strides, 1});
}

void copyRuns(const NDArray& in, const Strides& strides, const NDArray& out) {
  mapRuns(conversion(in.dataType(), out.dataType()), {&in, 1}, {&strides, 1}, out);
}

Kernel sumKernel(const SumSpec& spec) {
  if (walksInOrder(spec.input, stridesOver(spec.output, spec.input, spec.alignment))) return Kernel::view();
  const Summation summation(spec);
  return {.run =
              [summation](const Buffers& buffers) {
                summation(buffers.outputs[0], buffers.inputs[0], buffers.scratch);
              },
          .scratchBytes = summation.scratchBytes()};
}

}  // namespace dodiff::detail
