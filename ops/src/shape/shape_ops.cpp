#include "ops/shape_ops.hpp"

#include <algorithm>
#include <numeric>

#include "dodiff/ops/shape.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "ops/size_formula.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// An op of its arguments' shapes alone. `Op::fill` writes its one output.
template <class Op>
class OfShape : public BuiltInOp<Op> {
 public:
  static constexpr int arity = 1;

  OfShape(const SDVariables& arguments, Attributes given) : BuiltInOp<Op>(arguments, std::move(given)) {
    if (arguments.empty()) fail("it takes at least one argument");
  }

  void forward(InputArrays inputs, OutputArrays outputs) const final {
    Op::fill(inputs[0].shape(), outputs[0].elementCount(), writableData(outputs[0]));
  }

 private:
  OpTraits plannerTraits() const final {
    OpTraits traits;
    for (std::size_t i = 0; i < this->args().size(); ++i) traits.shapeOnly.add(i);
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    return {[shape = request.inputs[0].shape, count = request.outputs[0].shape.elementCount()](
                const Buffers& buffers) { Op::fill(shape, count, buffers.outputs[0]); }};
  }
};

class ShapeOf final : public OfShape<ShapeOf> {
 public:
  static constexpr std::string_view name = "shape_of";
  using OfShape::OfShape;

  static void fill(const Shape& shape, std::int64_t /*count*/, void* out) {
    std::ranges::copy(shape, static_cast<std::int64_t*>(out));
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {{DataType::Int64, {inputs[0].shape.rank()}}};
  }
};

class Iota final : public OfShape<Iota> {
 public:
  static constexpr std::string_view name = "iota";
  using OfShape::OfShape;

  static void fill(const Shape& /*shape*/, std::int64_t count, void* out) {
    std::iota(static_cast<std::int64_t*>(out), static_cast<std::int64_t*>(out) + count, std::int64_t{0});
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input like(*this, inputs, 0);
    std::int64_t count = INT64_MAX;
    for (const int axis : like.axes(attribute<Axes>("axes"))) count = std::min(count, like.shape[axis]);
    return {{DataType::Int64, {count}}};
  }
};

/// False throughout: it serves as a `like`.
class Resized final : public OfShape<Resized> {
 public:
  static constexpr std::string_view name = "resized";
  using OfShape::OfShape;

  static void fill(const Shape& /*shape*/, std::int64_t count, void* out) {
    std::fill_n(static_cast<bool*>(out), count, false);
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input like(*this, inputs, 0);
    const auto size = attribute<std::int64_t>("size");
    if (size < 0) fail("a size cannot be {}", size);
    return {{DataType::Bool, withSize(like.shape, like.axis(attribute<int>("axis")), size)}};
  }
};

/// False throughout too. Its axis i has the size of axis `axes[i]` of its argument i.
class PickedSizes final : public OfShape<PickedSizes> {
 public:
  static constexpr std::string_view name = "picked_sizes";
  static constexpr std::size_t arity = anyArity;
  using OfShape::OfShape;

  static constexpr auto fill = Resized::fill;

  Types calculateOutputTypes(InputTypes inputs) const override {
    std::vector<std::int64_t> sizes;
    for (const int axis : attribute<Axes>("axes")) {
      const Input like(*this, inputs, static_cast<int>(sizes.size()));
      sizes.push_back(like.shape[like.axis(axis)]);
    }
    return {{DataType::Bool, sizes}};
  }
};

/// False throughout too, in the shape that a formula gives.
class ComputedSizes final : public OfShape<ComputedSizes> {
 public:
  static constexpr std::string_view name = "computed_sizes";
  static constexpr std::size_t arity = anyArity;
  using OfShape::OfShape;

  static constexpr auto fill = Resized::fill;

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {{DataType::Bool, shapeBy(formula_, inputs)}};
  }

 private:
  SizeFormula formula_ = parseSizeFormula(attribute<std::string>("formula"));
};

}  // namespace

SDVariable resized(const SDVariable& like, int axis, std::int64_t size) {
  return addNode<Resized>({like}, {{"axis", axis}, {"size", size}});
}

SDVariable filled(const Scalar& value, const SDVariable& like, int axis, std::int64_t size) {
  return spread(scalarLike(like, value), resized(like, axis, size));
}

SDVariable likeAxes(const std::vector<AxesOf>& parts) {
  SDVariables arguments;
  std::vector<std::int64_t> axes;
  for (const AxesOf& part : parts) {
    arguments.insert(arguments.end(), part.axes.size(), part.variable);
    axes.insert(axes.end(), part.axes.begin(), part.axes.end());
  }
  if (arguments.empty()) return scalarLike(parts.front().variable, 0);
  return addNode<PickedSizes>(arguments, {{"axes", axes}});
}

SDVariable computedSizes(const SDVariables& arguments, const SizeFormula& formula) {
  return addNode<ComputedSizes>(arguments, {{"formula", toText(formula)}});
}

SDVariable iota(const SDVariable& like, const Axes& axes) {
  return addNode<Iota>({like}, {{"axes", listAttribute(axes)}});
}

SDVariable shifted(const SDVariable& x, int axis, bool back, const Scalar& fill) {
  const SDVariable end = filled(fill, x, axis, 1);
  return back ? stridedSlice(concat({x, end}, axis), axis, {1})
              : stridedSlice(concat({end, x}, axis), axis, {0, -1});
}

void registerShapeOps(OpRegistry& registry) {
  registerOps<ShapeOf, Iota, Resized, PickedSizes, ComputedSizes>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable shapeOf(const Argument& x) {
  return build("shapeOf", x, [&] { return addNode<ShapeOf>({x}); });
}

}  // namespace dodiff
