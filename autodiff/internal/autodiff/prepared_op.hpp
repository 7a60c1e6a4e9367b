#pragma once

#include "autodiff/built_in_op.hpp"

namespace dodiff::detail {

/// An op's prepared kernel. One that would neither read nor write an element is not asked for, since its
/// loops could still be as long as the other axes of an empty array.
Kernel kernelOf(const DifferentialFunction& op, const OpTraits& traits, const KernelRequest& request);

/// Calls forward, and throws if that replaced an output instead of filling it.
void callForward(const DifferentialFunction& op, const std::vector<NDArray>& inputs,
                 const std::vector<NDArray>& outputs);

/// The kernel that calls forward, as a user's op has.
Kernel kernelOfForward(const DifferentialFunction& op, const KernelRequest& request);

/// Prepares the op's kernel for these arrays, and runs it once.
void runPrepared(const DifferentialFunction& op, InputArrays inputs, OutputArrays outputs);

/// An op that has no formula to give to xtensor. Its one kernel is its prepared one.
template <class Op>
class PreparedOp : public BuiltInOp<Op> {
 public:
  using BuiltInOp<Op>::BuiltInOp;

  void forward(InputArrays inputs, OutputArrays outputs) const final { runPrepared(*this, inputs, outputs); }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override = 0;
};

}  // namespace dodiff::detail
