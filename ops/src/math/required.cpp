#include "ops/required.hpp"

#include <algorithm>

#include "autodiff/prepared_op.hpp"
#include "linalg/array_access.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

class Require final : public PreparedOp<Require> {
 public:
  static constexpr std::string_view name = "require";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    Input(*this, inputs, 1, "condition").requireType(types::boolean);
    return {inputs[0]};
  }

  SDVariables doDiff(const SDVariables& gradients) const override { return {gradientAt(gradients, 0), {}}; }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto run =
        [this, count = request.inputs[1].shape.elementCount(),
         bytes = byteCount(request.inputs[0].shape, request.inputs[0].dataType)](const Buffers& buffers) {
          const bool* holds = buffers.input<bool>(1);
          if (const bool* first = std::find(holds, holds + count, false); first != holds + count) {
            if (count == 1) fail("{} {}", Input(arg()), demand_);
            fail("{} {}, but its element {} is not", Input(arg()), demand_, first - holds);
          }
          copyBytes(buffers.inputs[0], bytes, buffers.outputs[0]);
        };
    return {.run = run, .inPlace = {ArgSet::only(0)}, .canFail = true};
  }

  std::string demand_ = attribute<std::string>("demand");
};

}  // namespace

SDVariable required(const SDVariable& x, const SDVariable& condition, const std::string& demand) {
  return addNode<Require>({x, condition}, {{"demand", demand}});
}

void registerRequire(OpRegistry& registry) { registerOps<Require>(registry); }

}  // namespace dodiff::detail
