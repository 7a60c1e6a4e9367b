#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/shared_kernels.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

class Cast final : public BuiltInOp<Cast> {
 public:
  static constexpr std::string_view name = "cast";
  static constexpr int arity = 1;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {{type_, Input(*this, inputs, 0).shape}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    copyRuns(inputs[0], contiguousStrides(inputs[0].shape()), outputs[0]);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {cast(gradientAt(gradients, 0), arg().dataType())};
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike(); }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto& [from, shape] = request.inputs[0];
    if (from == type_) return Kernel::view();
    return elementwiseKernel(conversion(from, type_), request,
                             std::array{Walked{0, contiguousStrides(shape)}});
  }

  DataType type_ = dataTypeNamed(attribute<std::string>("dataType"));
};

}  // namespace

SDVariable inType(const SDVariable& x, DataType type) { return x.dataType() == type ? x : cast(x, type); }

void registerCast(OpRegistry& registry) { registerOps<Cast>(registry); }

}  // namespace detail

using namespace detail;

SDVariable cast(const Argument& x, DataType type) {
  return build("cast", x, [&] { return addNode<Cast>({x}, {{"dataType", std::string(toString(type))}}); });
}

}  // namespace dodiff
