// A scan as a step. It computes only the outputs that are used, and the carries that those need.

#include "linalg/array/array_access.hpp"
#include "regions/scan_op.hpp"

namespace dodiff::detail {

namespace {

std::size_t rowBytes(const TensorType& type) {
  return byteCount(subShape(type.shape, 1, type.shape.rank()), type.dataType);
}

}  // namespace

Kernel ScanOp::prepareKernel(const KernelRequest& request) const {
  ScanStep scan{lengthOf(request.inputs), reverse_, hasTrips(), firstCapture_};
  VariableList stacked;
  const std::size_t firstHistory = results_.size() - carries_;
  for (std::size_t i = carries_; i < firstHistory; ++i) {
    if (request.unusedOutputs.has(i)) continue;
    scan.stacks.push_back({i, rowBytes(request.outputs[i])});
    stacked.push_back(results_[i]);
  }

  VariableList next;
  VariableSet read;
  ArgSet live;
  for (bool grew = true; grew;) {
    grew = false;
    read = parametersRead(regionOf(joined(next, stacked)));
    for (std::size_t i = 0; i < carries_; ++i) {
      const bool used = !request.unusedOutputs.has(i);
      const bool remembered = !request.unusedOutputs.has(firstHistory + i);
      if (live.has(i) || (!used && !remembered && !read.contains(parameters()[i]))) continue;
      live.add(i);
      const std::size_t bytes = byteCount(request.inputs[i].shape, request.inputs[i].dataType);
      scan.carries.push_back(
          {i, bytes, used,
           remembered ? std::optional(ScanStep::Rows{firstHistory + i, bytes}) : std::nullopt});
      next.push_back(results_[i]);
      grew = true;
    }
  }
  for (std::size_t i = carries_; i < firstCapture_; ++i) {
    if (read.contains(parameters()[i])) scan.sequences.push_back({i, rowBytes(request.inputs[i])});
  }

  std::vector<Body> bodies;
  bodies.push_back(
      lowered("step", joined(next, stacked), parameterTypes(request.inputs), request, firstCapture_));
  return {.skipsUnusedOutputs = true, .step = stepOf(std::move(scan), std::move(bodies))};
}

}  // namespace dodiff::detail
