#include "autodiff/built_in_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

class TermCount final : public BuiltInOp<TermCount> {
 public:
  static constexpr std::string_view name = "term_count";
  static constexpr int arity = 1;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    x.axes(axes_);
    return {{types::differentiable.has(x.dataType) ? x.dataType : DataType::Int64, {}}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    copyValues(countIn(inputs[0].shape(), outputs[0].dataType()), outputs[0]);
  }

 private:
  NDArray countIn(const Shape& shape, DataType type) const {
    std::int64_t count = 1;
    for (const int axis : axes_) count *= shape[axis];
    return Scalar(count).toArray(type);
  }

  /// For a plan that folds nothing.
  Kernel prepareKernel(const KernelRequest& request) const override {
    const DataType type = request.outputs[0].dataType;
    const NDArray count = countIn(request.inputs[0].shape, type);
    return {
        .run = [=](const Buffers& buffers) { copyBytes(rawData(count), sizeOf(type), buffers.outputs[0]); },
        .inC = [=] { return CCode{type, "*out0 = " + cLiteral(type, rawData(count)) + ";"}; }};
  }

  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(0)}; }

  Axes axes_ = attribute<Axes>("axes");
};

}  // namespace

SDVariable termCount(const SDVariable& x, const Axes& axes) {
  return addNode<TermCount>({x}, {{"axes", listAttribute(axes)}});
}

void registerTermCount(OpRegistry& registry) { registerOps<TermCount>(registry); }

}  // namespace dodiff::detail
