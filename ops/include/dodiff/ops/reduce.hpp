// Reductions. Without axes they reduce everything; with an empty list, nothing.
#pragma once

#include <concepts>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff {

struct ReduceAttrs {
  bool keepDims = false;  // leave the reduced axes, with size 1
};

namespace detail {
Axes constantAxes(const Argument& axes);
}

/// TensorFlow's Sum. An empty axis sums to 0, and integers keep their type and wrap. A Float32 sum of
/// same-sign terms is within 1e-5 at any length.
class Sum : public DifferentialFunction {
 public:
  explicit Sum(const SDVariable& x);
  Sum(const SDVariable& x, Axes axes, const ReduceAttrs& attrs = {});
  template <std::derived_from<SDVariable> Constant>
  Sum(const SDVariable& x, const Constant& axes, const ReduceAttrs& attrs = {})
      : Sum(x, detail::constantAxes({axes, {}}), attrs) {}

  const Axes& getAxes() const { return axes_; }
  const ReduceAttrs& getAttrs() const { return attrs_; }

  std::string_view opName() const override { return "reduce_sum"; }
  int opNum() const override { return 0; }
  OpType opType() const override { return OpType::ReduceSame; }
  Attributes attributes() const override;
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const final;
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const final;
  SDVariables doDiff(const SDVariables& gradients) const override;

 private:
  detail::OpTraits plannerTraits() const final;
  detail::Kernel prepareKernel(const detail::KernelRequest& request) const final;

  Axes axes_;
  ReduceAttrs attrs_;
};

using ReduceSum = Sum;

SDVariable sum(const Argument& x);
SDVariable sum(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// With the axes in a constant of an integer type.
template <std::derived_from<SDVariable> Constant>
SDVariable sum(const Argument& x, const Constant& axes, const ReduceAttrs& attrs = {}) {
  return sum(x, detail::constantAxes({axes, x.location()}), attrs);
}

/// Other names for the three above.
inline SDVariable reduceSum(const Argument& x) { return sum(x); }
inline SDVariable reduceSum(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {}) {
  return sum(x, axes, attrs);
}
template <std::derived_from<SDVariable> Constant>
SDVariable reduceSum(const Argument& x, const Constant& axes, const ReduceAttrs& attrs = {}) {
  return sum(x, axes, attrs);
}

/// Of floating and complex types. The mean of nothing is NaN.
SDVariable mean(const Argument& x);
SDVariable mean(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// The Int64 index of the first largest element, or of the first NaN; without an axis, in the flattened
/// array. An empty axis is an error.
SDVariable argmax(const Argument& x);
SDVariable argmax(const Argument& x, int axis, const ReduceAttrs& attrs = {});

}  // namespace dodiff
