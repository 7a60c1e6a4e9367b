// The base of the ops that factorise each matrix of a batch.
#pragma once

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/array_steps.hpp"
#include "matrix/matrix_rules.hpp"

namespace dodiff::detail {

MatrixStep matrixStepOf(MatrixStep::Kind kind, const DifferentialFunction& op, const KernelRequest& request,
                        const Triangle& triangle);

/// `Op` gives the `kind` of its step. The arguments' batches broadcast.
template <class Op>
class MatrixOp : public PreparedOp<Op> {
 public:
  using PreparedOp<Op>::PreparedOp;

 protected:
  Input matrices(InputTypes inputs, int index, bool square) const {
    Input a(*this, inputs, index);
    a.requireType(types::differentiable);
    a.requireRankAtLeast(2);
    if (square && !mayEqual(a.shape[-2], a.shape[-1]))
      fail("{} has shape {}, but its last two sizes must be equal", a, a.shape);
    if (subShape(a.shape, a.shape.rank() - 2, a.shape.rank()).elementCount() > mostFactorizedElements)
      fail("{} has shape {}, but a matrix can have at most {} elements", a, a.shape, mostFactorizedElements);
    return a;
  }

  static Shape within(const Shape& batch, std::initializer_list<std::int64_t> sizes) {
    std::vector<std::int64_t> all = batch.toVector();
    all.insert(all.end(), sizes);
    return all;
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.broadcasting(); }

  virtual Triangle triangle() const { return {}; }

  Kernel prepareKernel(const KernelRequest& request) const final {
    return {.step = stepOf(matrixStepOf(Op::kind, *this, request, triangle()))};
  }
};

}  // namespace dodiff::detail
