// A Jacobian is a scan, over the basis vectors, of a vjp or a jvp.

#include <algorithm>
#include <numeric>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/autodiff/gradients.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "graph/body.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/error_context.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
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

/// `product` of each basis vector of `from`, in the shape of `from` and then that of `to`.
SDVariable overBasis(const SDVariable& from, const SDVariable& to,
                     const std::function<SDVariable(const SDVariable&)>& product) {
  const auto step = [&](const SDVariables& /*carry*/, const SDVariables& vector) {
    return Scanned{{}, {product(vector[0])}};
  };
  return reshapeLike(scan({}, {addNode<Basis>({from})}, step).outputs[0], addNode<JoinedShape>({from, to}));
}

SDVariable byRows(const SDVariable& y, const SDVariable& x) {
  return overBasis(y, x, [&](const SDVariable& cotangent) { return vjp(y, x, cotangent); });
}

SDVariable byColumns(const SDVariable& y, const SDVariable& x) {
  const SDVariable columns =
      overBasis(x, y, [&](const SDVariable& tangent) { return cast(jvp(y, x, tangent), x.dataType()); });
  std::vector<int> axes(columns.shape().rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::rotate(axes, axes.begin() + y.shape().rank());
  return spread(columns, addNode<JoinedShape>({y, x}), axes);
}

}  // namespace

void registerJacobian(OpRegistry& registry) { registerOps<Basis, JoinedShape>(registry); }

}  // namespace detail

using namespace detail;

SDVariable jacobian(const Argument& y, const SDVariable& x) {
  return build("jacobian", y, [&] {
    Input(y).requireType(types::floating);
    Input(x).requireType(types::floating);
    graphOf(y).member(x);
    // A size that is left open is most often a batch's, and large.
    const bool xIsSmaller =
        isKnown(x.shape()) && (!isKnown(y.shape()) || x.shape().elementCount() < y.shape().elementCount());
    if (!xIsSmaller) return byRows(y, x);
    try {
      return build("jacobian", y, [&] { return byColumns(y, x); });
    } catch (const Error& error) {
      rethrowIfOutOfRoom(error);
      return byRows(y, x);  // forward mode asks more of a user's rule: that it can be differentiated itself
    }
  });
}

SDVariable hessian(const Argument& y, const SDVariable& x) {
  return build("hessian", y, [&] { return jacobian(grad(y, x), x); });
}

SDVariable hvp(const Argument& y, const SDVariable& x, const SDVariable& vector) {
  return build("hvp", y, [&] { return vjp(grad(y, x), x, vector); });
}

}  // namespace dodiff
