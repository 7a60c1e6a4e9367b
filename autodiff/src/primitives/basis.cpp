// The ops that a Jacobian is made of in a file of format version 1.

#include <algorithm>

#include "autodiff/of_shape.hpp"
#include "autodiff/program/c_code.hpp"
#include "graph/body.hpp"
#include "linalg/array/array_access.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

/// For each element of its argument, an array of that shape with a 1 there and zeros elsewhere.
class Basis final : public BuiltInOp<Basis> {
 public:
  static constexpr std::string_view name = "basis";
  static constexpr int arity = 1;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input like(*this, inputs, 0);
    like.requireType(types::floating);
    return {{like.dataType, joined(std::vector{like.shape.elementCount()}, like.shape)}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    fill(inputs[0].dataType(), inputs[0].elementCount(), writableData(outputs[0]));
  }

 private:
  static void fill(DataType type, std::int64_t count, void* out) {
    dispatch<types::floating>(type, [&]<class T>() {
      std::fill_n(static_cast<T*>(out), count * count, T{0});
      for (std::int64_t i = 0; i < count; ++i) static_cast<T*>(out)[i * (count + 1)] = 1;
    });
  }

  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(0)}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const DataType type = request.inputs[0].dataType;
    const std::int64_t count = request.inputs[0].shape.elementCount();
    const auto inC = [=] {
      return CCode{type,
                   "for (ptrdiff_t i = 0; i < count * count; ++i) out0[i] = i % (count + 1) == 0;",
                   {{"count", count}}};
    };
    return {.run = [=](const Buffers& buffers) { fill(type, count, buffers.outputs[0]); }, .inC = inC};
  }
};

/// Zeros in its first argument's shape and then its second's: a `like` for other ops, and so never computed.
class JoinedShape final : public OfShape<JoinedShape> {
 public:
  static constexpr std::string_view name = "joined_shape";
  static constexpr int arity = 2;
  using OfShape::OfShape;

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {{DataType::Bool, joined(inputs[0].shape.toVector(), inputs[1].shape)}};
  }
};

}  // namespace

void registerBasis(OpRegistry& registry) { registerOps<Basis, JoinedShape>(registry); }

}  // namespace dodiff::detail
