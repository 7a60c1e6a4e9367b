#include "aligned_function.hpp"

#include "autodiff/rule_ops.hpp"
#include "autodiff/shared_kernels.hpp"

namespace dodiff::detail {

void AlignedFunction::forward(const NDArray& x, const NDArray& y, const Axes& dimension,
                              const NDArray& z) const {
  mapRuns(function_.code(x.dataType()), ordered(x, y),
          ordered(contiguousStrides(x.shape()), stridesOver(y.shape(), x.shape(), dimension)), z);
}

Kernel AlignedFunction::prepare(const KernelRequest& request, const Axes& dimension) const {
  const auto& [type, shape] = request.inputs[0];
  return elementwiseKernel(function_.code(type), request,
                           ordered(Walked{0, contiguousStrides(shape)},
                                   Walked{1, stridesOver(request.inputs[1].shape, shape, dimension)}));
}

SDVariables AlignedFunction::doDiff(const DifferentialFunction& op, const SDVariable& gradient,
                                    const Axes& dimension) const {
  if (function_.doDiff == nullptr) return SDVariables(2);
  const auto [first, second] = ordered(op.larg(), spread(op.rarg(), op.larg(), dimension));
  const SDVariables slopes = function_.doDiff(gradient, {first, second}, op.outputVariable());
  const auto [ofX, ofY] = ordered(slopes[0], slopes[1]);
  return {ofX, collect(ofY, op.rarg(), dimension)};
}

Singularity AlignedFunction::singularity(const DifferentialFunction& op) const {
  if (function_.singularity == nullptr) return {};
  const auto [first, second] = ordered(op.larg(), op.rarg());
  return function_.singularity({first, second});
}

}  // namespace dodiff::detail
