// Sum, and the mean, which shares its loops.

#include <utility>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/shared_kernels.hpp"
#include "reduce/reduction.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

SumSpec sumSpec(const Reduction& reduction, DataType type, const Shape& input, const Shape& output,
                bool mean) {
  return {type, input, output, reduction.alignment(input.rank()), mean};
}

class Mean final : public BuiltInOp<Mean> {
 public:
  static constexpr std::string_view name = "reduce_mean";
  using BuiltInOp::BuiltInOp;

  int opNum() const override { return 0; }
  OpType opType() const override { return OpType::ReduceFloat; }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    x.requireType(types::differentiable);
    return {{x.dataType, reduction_.shapeOf(x)}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    sumRuns(sumSpec(reduction_, inputs[0].dataType(), inputs[0].shape(), outputs[0].shape(), true), inputs[0],
            outputs[0]);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable count = termCount(arg(), reduction_.axes);
    return {spread(gradientAt(gradients, 0) / count, arg(), reduction_.alignment(arg().shape().rank()))};
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axes"); }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto& [type, shape] = request.inputs[0];
    return sumKernel(sumSpec(reduction_, type, shape, request.outputs[0].shape, true));
  }

  Reduction reduction_ = Reduction::from(attributes());
};

}  // namespace

void registerSum(OpRegistry& registry) {
  const auto makeSum = [](const SDVariables& arguments, const Attributes& attributes) {
    const auto [axes, keepDims] = Reduction::from(attributes);
    return std::make_unique<Sum>(arguments[0], axes, ReduceAttrs{keepDims});
  };
  registerOp(registry, {"reduce_sum", OpType::ReduceSame, 0, makeSum}, 1);
  registerOp(registry, {std::string(Mean::name), OpType::ReduceFloat, 0, makeOp<Mean>}, 1);
}

}  // namespace detail

using namespace detail;

namespace {

Axes constantAxes(const Argument& axes) {
  return located({"sum", axes.location()}, [&] { return toInts(constantIntegers(axes, "axes")); });
}

}  // namespace

Sum::Sum(const SDVariable& x) : Sum(x, allAxes(x)) {}

Sum::Sum(const SDVariable& x, Axes axes, const ReduceAttrs& attrs)
    : DifferentialFunction({x}), axes_(std::move(axes)), attrs_(attrs) {}

template <class>
Sum::Sum(const SDVariable& x, const SDVariable& axes, const ReduceAttrs& attrs)
    : Sum(x, constantAxes({axes, {}}), attrs) {}
template Sum::Sum(const SDVariable&, const SDVariable&, const ReduceAttrs&);

Attributes Sum::attributes() const { return Reduction{axes_, attrs_.keepDims}.attributes(); }

Types Sum::calculateOutputTypes(InputTypes inputs) const {
  const Input x(*this, inputs, 0);
  x.requireType(types::numeric);
  return {{x.dataType, Reduction{axes_, attrs_.keepDims}.shapeOf(x)}};
}

void Sum::forward(InputArrays inputs, OutputArrays outputs) const {
  const NDArray& x = inputs[0];
  sumRuns(sumSpec({axes_, attrs_.keepDims}, x.dataType(), x.shape(), outputs[0].shape(), false), x,
          outputs[0]);
}

SDVariables Sum::doDiff(const SDVariables& gradients) const {
  return {spread(gradientAt(gradients, 0), arg(),
                 Reduction{axes_, attrs_.keepDims}.alignment(arg().shape().rank()))};
}

std::unique_ptr<DifferentialFunction> Sum::remade(const SDVariables& arguments,
                                                  const Attributes& /*given*/) const {
  return std::make_unique<Sum>(arguments[0], axes_, attrs_);
}

SDVariables Sum::batched(const Batching& batching) const {
  return {sum(batching[0], behindBatch(axes_), attrs_)};
}

OpTraits Sum::plannerTraits() const { return {}; }

Kernel Sum::prepareKernel(const KernelRequest& request) const {
  const auto& [type, shape] = request.inputs[0];
  return sumKernel(sumSpec({axes_, attrs_.keepDims}, type, shape, request.outputs[0].shape, false));
}

SDVariable sum(const Argument& x) {
  return build("sum", x, [&] { return sum(x, allAxes(x)); });
}

SDVariable sum(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return build("sum", x, [&] { return addNode(std::make_unique<Sum>(x, axes, attrs)); });
}

template <class>
SDVariable sum(const Argument& x, const SDVariable& axes, const ReduceAttrs& attrs) {
  return sum(x, constantAxes({axes, x.location()}), attrs);
}
template SDVariable sum(const Argument&, const SDVariable&, const ReduceAttrs&);

SDVariable mean(const Argument& x) {
  return build("mean", x, [&] { return mean(x, allAxes(x)); });
}

SDVariable mean(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return build("mean", x, [&] { return addNode<Mean>({x}, Reduction{axes, attrs.keepDims}.attributes()); });
}

}  // namespace dodiff
