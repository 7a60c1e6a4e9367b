// The ops that a Jacobian is made of in a file of format version 1.

#include <algorithm>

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
    return {[like = request.inputs[0]](const Buffers& buffers) {
      fill(like.dataType, like.shape.elementCount(), buffers.outputs[0]);
    }};
  }
};

/// Zeros in its first argument's shape and then its second's: a `like` for other ops, and so never computed.
class JoinedShape final : public BuiltInOp<JoinedShape> {
 public:
  static constexpr std::string_view name = "joined_shape";
  static constexpr int arity = 2;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {{DataType::Bool, joined(inputs[0].shape.toVector(), inputs[1].shape)}};
  }

  void forward(InputArrays /*inputs*/, OutputArrays outputs) const override {
    std::ranges::fill(outputs[0].values<bool>(), false);
  }

 private:
  OpTraits plannerTraits() const override {
    OpTraits traits{.shapeOnly = ArgSet::only(0)};
    traits.shapeOnly.add(1);
    return traits;
  }
};

}  // namespace

void registerBasis(OpRegistry& registry) { registerOps<Basis, JoinedShape>(registry); }

}  // namespace dodiff::detail
