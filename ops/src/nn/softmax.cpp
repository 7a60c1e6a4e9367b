#include <numeric>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/shared_kernels.hpp"
#include "nn/softmax_kernels.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Softmax or its logarithm, along the last axis.
template <class Op, bool Logarithm>
class RowNormalizer : public PreparedOp<Op> {
 public:
  static constexpr int arity = 1;
  using PreparedOp<Op>::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input x(*this, inputs, 0);
    x.requireType(types::floating);
    x.requireRankAtLeast(1);
    return {x.type()};
  }

 private:
  SDVariables batched(const Batching& batching) const final { return batching.stackedAlike(); }

  Kernel prepareKernel(const KernelRequest& request) const final {
    const auto& [type, shape] = request.inputs[0];
    return rowKernel(softmaxOfRows(type, Logarithm, shape.elementCount()), request, shape[-1], false);
  }
};

SDVariable sumRows(const SDVariable& x) { return sum(x, -1, {.keepDims = true}); }

class Softmax final : public RowNormalizer<Softmax, false> {
 public:
  static constexpr std::string_view name = "softmax";
  using RowNormalizer::RowNormalizer;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradientAt(gradients, 0);
    const SDVariable y = outputVariable();
    return {chain(y, g - sumRows(chain(g, y)))};
  }
};

class LogSoftmax final : public RowNormalizer<LogSoftmax, true> {
 public:
  static constexpr std::string_view name = "log_softmax";
  using RowNormalizer::RowNormalizer;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradientAt(gradients, 0);
    const SDVariable probabilities = exp(outputVariable());
    // This is g - p sum(g), without its cancellation where a probability is near 1.
    const SDVariable slope = chain(probabilities, g - sumRows(g)) - chain(g, expm1(outputVariable()));
    return {where(sumRows(probabilities) == 0, 0, slope)};
  }
};

template <class Op>
SDVariable alongAxis(const SDVariable& x, int givenAxis) {
  const Input input(x);
  input.requireType(types::floating);
  if (input.shape.rank() == 0) return squeeze(alongAxis<Op>(expandDims(x, 0), givenAxis), 0);
  const int axis = input.axis(givenAxis);
  if (axis == input.shape.rank() - 1) return addNode<Op>({x});
  std::vector<int> swapped(input.shape.rank());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[axis], swapped.back());
  return permute(addNode<Op>({permute(x, swapped)}), swapped);
}

}  // namespace

void registerSoftmax(OpRegistry& registry) { registerOps<Softmax, LogSoftmax>(registry); }

}  // namespace detail

using namespace detail;

SDVariable softmax(const Argument& x, int axis) {
  return build("softmax", x, [&] { return alongAxis<Softmax>(x, axis); });
}

SDVariable logSoftmax(const Argument& x, int axis) {
  return build("logSoftmax", x, [&] { return alongAxis<LogSoftmax>(x, axis); });
}

}  // namespace dodiff
