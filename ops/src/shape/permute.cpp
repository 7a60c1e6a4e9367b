#include <numeric>
#include <vector>

#include "dodiff/ops/shape.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/shared_kernels.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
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
    return {permute(gradientAt(gradients, 0), inverse)};
  }

 private:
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

void registerPermute(OpRegistry& registry) { registerOps<Permute>(registry); }

}  // namespace detail

using namespace detail;

SDVariable permute(const Argument& x, const Axes& order) {
  return build("permute", x, [&] { return addNode<Permute>({x}, {{"order", listAttribute(order)}}); });
}

SDVariable transpose(const Argument& x) {
  return build("transpose", x, [&] {
    std::vector<int> reversed(x.shape().rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return permute(x, reversed);
  });
}

}  // namespace dodiff
