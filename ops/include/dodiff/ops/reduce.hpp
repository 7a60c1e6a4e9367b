// Reductions. Without axes they reduce everything; with an empty list, nothing.
#pragma once

#include <concepts>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff {

/// The shape of a reduction's result.
struct ReduceAttrs {
  bool keepDims = false;  // leave the reduced axes, with size 1
};

/// TensorFlow's Sum. An empty axis sums to 0, and integers keep their type and wrap. A Float32 sum of
/// same-sign terms is within 1e-5 at any length.
class Sum : public DifferentialFunction {
 public:
  explicit Sum(const SDVariable& x);
  Sum(const SDVariable& x, Axes axes, const ReduceAttrs& attrs = {});
  template <class = void>
  Sum(const SDVariable& x, const SDVariable& axes, const ReduceAttrs& attrs = {});

  const Axes& getAxes() const { return axes_; }
  const ReduceAttrs& getAttrs() const { return attrs_; }

  /// The argument, and the result by ND4J's name and by TensorFlow's.
  SDVariable x() const { return arg(); }
  SDVariable z() const { return outputVariable(); }
  SDVariable output() const { return outputVariable(); }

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
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const final;
  SDVariables batched(const detail::Batching& batching) const final;

  Axes axes_;
  ReduceAttrs attrs_;
};

using ReduceSum = Sum;

/// Adds a Sum.
SDVariable sum(const Argument& x);
SDVariable sum(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// With the axes in a constant of an integer type. (A template, so that `{}` is a list of axes.)
template <class = void>
SDVariable sum(const Argument& x, const SDVariable& axes, const ReduceAttrs& attrs = {});

/// Other names for the three above.
inline SDVariable reduceSum(const Argument& x) { return sum(x); }
inline SDVariable reduceSum(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {}) {
  return sum(x, axes, attrs);
}
template <class = void>
SDVariable reduceSum(const Argument& x, const SDVariable& axes, const ReduceAttrs& attrs = {}) {
  return sum(x, axes, attrs);
}

/// Of floating and complex types. The mean of nothing is NaN.
SDVariable mean(const Argument& x);
SDVariable mean(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// NaN goes through, and ties share the gradient equally. Of nothing, max is the lowest value (-inf if there
/// is one) and min the highest.
SDVariable max(const Argument& x);
SDVariable max(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});
SDVariable min(const Argument& x);
SDVariable min(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// Its gradients are exact at zeros.
SDVariable prod(const Argument& x);
SDVariable prod(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// Of Bool variables. (Named so as not to clash with std::any.)
SDVariable reduceAny(const Argument& x);
SDVariable reduceAny(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});
SDVariable reduceAll(const Argument& x);
SDVariable reduceAll(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// The sum of absolute values, and the root of the sum of squares, whose slope at 0 is 0.
SDVariable norm1(const Argument& x);
SDVariable norm1(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});
SDVariable norm2(const Argument& x);
SDVariable norm2(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// Without overflow. Of nothing but -inf it is -inf, with zero gradient.
SDVariable logSumExp(const Argument& x);
SDVariable logSumExp(const Argument& x, const Axes& axes, const ReduceAttrs& attrs = {});

/// ReduceAttrs, and the divisor of a variance.
struct VarianceAttrs {
  bool keepDims = false;
  double correction = 0;  // the divisor is the count less this: 1 for the unbiased estimate
};

/// These centre first. The standard deviation has slope 0 at 0.
SDVariable variance(const Argument& x);
SDVariable variance(const Argument& x, const Axes& axes, const VarianceAttrs& attrs = {});
SDVariable standardDeviation(const Argument& x);
SDVariable standardDeviation(const Argument& x, const Axes& axes, const VarianceAttrs& attrs = {});

/// The Int64 index of the first largest or smallest element, or of the first NaN; without an axis, in the
/// flattened array. An empty axis is an error.
SDVariable argmax(const Argument& x);
SDVariable argmax(const Argument& x, int axis, const ReduceAttrs& attrs = {});
SDVariable argmin(const Argument& x);
SDVariable argmin(const Argument& x, int axis, const ReduceAttrs& attrs = {});

/// Which elements a running sum or product takes in.
struct CumulativeAttrs {
  bool exclusive = false;  // each result leaves out the element at its own place
  bool reverse = false;    // from the last element to the first
};

/// Running sums and products. The products' gradients are exact at zeros.
SDVariable cumsum(const Argument& x, int axis, const CumulativeAttrs& attrs = {});
SDVariable cumprod(const Argument& x, int axis, const CumulativeAttrs& attrs = {});

/// The order of sort and argsort.
struct SortAttrs {
  bool descending = false;
};

/// The elements in order, and their Int64 places. Equal ones keep their order, and NaN counts as the largest.
SDVariable sort(const Argument& x, int axis = -1, const SortAttrs& attrs = {});
SDVariable argsort(const Argument& x, int axis = -1, const SortAttrs& attrs = {});

/// The largest elements, and their places along the axis.
struct TopK {
  SDVariable values, indices;
};

/// The first k of a descending sort.
TopK topK(const Argument& x, std::int64_t k, int axis = -1);

}  // namespace dodiff
