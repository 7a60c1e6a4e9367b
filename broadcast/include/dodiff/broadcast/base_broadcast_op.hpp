#pragma once

#include <utility>

#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff {

namespace detail {
struct BroadcastKind;
}

/// ND4J's broadcasting along named axes. `dimension` lists the axes of x that y lines up with; y is repeated
/// along the others, and the result has x's shape.
///
/// Axis i of y lies on axis `dimension[i]` of x, so with x [a, b, c], {0, 2} takes y [a, c] and {2, 0} takes
/// y [c, a]. Where that does not fit, y may instead have x's rank with 1 on every unlisted axis or, for one
/// listed axis, be [1, n] or [n, 1]. An empty list takes a scalar y or one of x's shape.
class BaseBroadcastOp : public DifferentialFunction {
 public:
  const Axes& getDimension() const { return dimension_; }

  /// The two arguments, and the result.
  SDVariable x() const { return arg(0); }
  SDVariable y() const { return arg(1); }
  SDVariable z() const { return outputVariable(); }

  std::string_view opName() const override;
  int opNum() const override;
  OpType opType() const override;
  Attributes attributes() const override;
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const final;
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const final;

  /// y's gradient has y's own shape. A comparison has none.
  SDVariables doDiff(const SDVariables& gradients) const override;

 protected:
  BaseBroadcastOp(OpType type, int number, const SDVariable& x, const SDVariable& y, Axes dimension);
  static void exec(OpType type, int number, const NDArray& x, const NDArray& y, NDArray& z,
                   const Axes& dimension);

 private:
  detail::OpTraits plannerTraits() const final;
  detail::Kernel prepareKernel(const detail::KernelRequest& request) const final;
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const final;
  SDVariables batched(const detail::Batching& batching) const final;

  const detail::BroadcastKind& kind_;
  Axes dimension_;
};

namespace detail {

/// The member of the family that has this opType and opNum.
template <OpType Type, int Number>
class BroadcastOp : public BaseBroadcastOp {
 public:
  BroadcastOp(const SDVariable& x, const SDVariable& y, Axes dimension)
      : BaseBroadcastOp(Type, Number, x, y, std::move(dimension)) {}

  /// The eager form. z has x's shape and the result's type, and may be x. If this throws, z is unchanged.
  static void exec(const NDArray& x, const NDArray& y, NDArray& z, const Axes& dimension) {
    BaseBroadcastOp::exec(Type, Number, x, y, z, dimension);
  }
};

}  // namespace detail
}  // namespace dodiff
