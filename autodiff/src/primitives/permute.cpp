#include <algorithm>
#include <numeric>
#include <vector>

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/shared_kernels.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

class Permute final : public BuiltInOp<Permute> {
 public:
  static constexpr std::string_view name = "permute";
  static constexpr int arity = 1;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    if (x.axes(order_).size() != x.shape.rank()) {
      fail("{} has shape {}, and the order {} must name each of its axes", x, x.shape, order_);
    }
    return {{x.dataType, reordered(x.shape.toVector())}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    copyRuns(inputs[0], reordered(contiguousStrides(inputs[0].shape())), outputs[0]);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    std::vector<int> inverse(order_.size());
    for (int i = 0; i < order_.size(); ++i) inverse[normalizeAxis(order_[i], order_.size())] = i;
    return {permuted(gradientAt(gradients, 0), inverse)};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    std::vector<int> order = {0};
    for (const int axis : behindBatch(order_)) order.push_back(axis);
    return {permuted(batching[0], order)};
  }

  OpTraits plannerTraits() const override { return {.selects = true}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return copyKernel(request, {0, reordered(contiguousStrides(request.inputs[0].shape))});
  }

  std::vector<std::int64_t> reordered(const std::vector<std::int64_t>& byAxis) const {
    std::vector<std::int64_t> result;
    for (const int axis : order_) result.push_back(byAxis[normalizeAxis(axis, order_.size())]);
    return result;
  }

  Axes order_ = attribute<Axes>("order");
};

}  // namespace

SDVariable permuted(const SDVariable& x, const Axes& order) {
  return addNode<Permute>({x}, {{"order", listAttribute(order)}});
}

SDVariable movedAxes(const SDVariable& x, int first, int count, int to) {
  if (count == 0 || first == to) return x;
  std::vector<int> order(x.shape().rank());
  std::iota(order.begin(), order.end(), 0);
  const auto at = order.begin();
  to < first ? std::rotate(at + to, at + first, at + first + count)
             : std::rotate(at + first, at + first + count, at + to + count);
  return permuted(x, order);
}

void registerPermute(OpRegistry& registry) { registerOps<Permute>(registry); }

}  // namespace dodiff::detail
