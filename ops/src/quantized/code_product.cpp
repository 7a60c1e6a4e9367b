#include "ops/code_product.hpp"

#include "autodiff/prepared_op.hpp"
#include "linalg/product/matrix_product.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

class CodeProduct final : public PreparedOp<CodeProduct> {
 public:
  static constexpr std::string_view name = "code_product";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input a(*this, inputs, 0);
    const Input b(*this, inputs, 1);
    a.requireType(TypeSet::of(DataType::UInt8));
    b.requireType(TypeSet::of(DataType::Int8));
    a.requireRankAtLeast(2);
    b.requireRank(2);
    if (!mayEqual(a.shape[-1], b.shape[0]))
      fail("{} {} has {} columns, but {} {} has {} rows", a, a.shape, a.shape[-1], b, b.shape, b.shape[0]);
    return {{DataType::Int32, withSize(a.shape, a.shape.rank() - 1, b.shape[1])}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    return batching.isBatched(1) ? SDVariables() : batching.again({batching[0], batching[1]});
  }

  /// It also stands for convolutions, on their patches.
  OpTraits plannerTraits() const override { return {.givesImages = true}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return {.product = std::make_shared<ProductSpec>(ProductSpec{.type = DataType::Int32,
                                                                 .a = {request.inputs[0].shape, false},
                                                                 .b = {request.inputs[1].shape, false},
                                                                 .c = request.outputs[0].shape,
                                                                 .ofCodes = true})};
  }
};

}  // namespace

SDVariable codeProduct(const SDVariable& a, const SDVariable& b) { return addNode<CodeProduct>({a, b}); }

void registerCodeProduct(OpRegistry& registry) { registerOps<CodeProduct>(registry); }

}  // namespace dodiff::detail
