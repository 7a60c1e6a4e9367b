#include "ops/shape_ops.hpp"

#include <algorithm>
#include <numeric>

#include "dodiff/ops/shape.hpp"

#include "autodiff/of_shape.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/size_formula.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

class ShapeOf final : public OfShape<ShapeOf> {
 public:
  static constexpr std::string_view name = "shape_of";
  using OfShape::OfShape;

  static void fill(const Shape& shape, std::int64_t /*count*/, void* out) {
    std::ranges::copy(shape, static_cast<std::int64_t*>(out));
  }

  static std::string fillInC(const Shape& shape) {
    std::string text;
    for (int axis = 0; axis < shape.rank(); ++axis)
      text += fmt::format("out0[{}] = {};\n", axis, shape[axis]);
    return text;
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

  static std::string fillInC(const Shape& /*shape*/) {
    return "for (ptrdiff_t i = 0; i < count; ++i) out0[i] = i;";
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input like(*this, inputs, 0);
    std::int64_t count = INT64_MAX;
    for (const int axis : like.axes(attribute<Axes>("axes"))) count = std::min(count, like.shape[axis]);
    return {{DataType::Int64, {count}}};
  }
};

class Resized final : public OfShape<Resized> {
 public:
  static constexpr std::string_view name = "resized";
  using OfShape::OfShape;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input like(*this, inputs, 0);
    const auto size = attribute<std::int64_t>("size");
    if (size < 0) fail("a size cannot be {}", size);
    return {{DataType::Bool, withSize(like.shape, like.axis(attribute<int>("axis")), size)}};
  }
};

/// In the shape that a formula gives.
class ComputedSizes final : public OfShape<ComputedSizes> {
 public:
  static constexpr std::string_view name = "computed_sizes";
  static constexpr std::size_t arity = anyArity;
  using OfShape::OfShape;

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {{DataType::Bool, shapeBy(formula_, inputs)}};
  }

 private:
  SizeFormula formula_ = parseSizeFormula(attribute<std::string>("formula"));
};

SDVariable inCountingType(const SDVariable& counts, DataType type) {
  constexpr TypeSet wide = types::index | types::differentiable;
  if (!wide.has(type)) fail("the type must be {}, not {}", toText(wide), type);
  return inType(counts, type);
}

}  // namespace

SDVariable resized(const SDVariable& like, int axis, std::int64_t size) {
  return addNode<Resized>({like}, {{"axis", axis}, {"size", size}});
}

SDVariable filled(const Scalar& value, const SDVariable& like, int axis, std::int64_t size) {
  return spread(scalarLike(like, value), resized(like, axis, size));
}

SDVariable computedSizes(const SDVariables& arguments, const SizeFormula& formula) {
  return addNode<ComputedSizes>(arguments, {{"formula", toText(formula)}});
}

SDVariable iota(const SDVariable& like, const Axes& axes) {
  return addNode<Iota>({like}, {{"axes", listAttribute(axes)}});
}

SDVariable entryNumbers(const SDVariable& like, int axis) {
  return addNode<Iota>({like}, {{"axes", listAttribute(Axes(axis))}, {"ofEntries", true}});
}

SDVariable shifted(const SDVariable& x, int axis, bool back, const Scalar& fill) {
  const SDVariable end = filled(fill, x, axis, 1);
  return back ? stridedSlice(concat({x, end}, axis), axis, {1})
              : stridedSlice(concat({end, x}, axis), axis, {0, -1});
}

void registerShapeOps(OpRegistry& registry) { registerOps<ShapeOf, Iota, Resized, ComputedSizes>(registry); }

}  // namespace detail

using namespace detail;

SDVariable shapeOf(const Argument& x) {
  return build("shapeOf", x, [&] { return addNode<ShapeOf>({x}); });
}

SDVariable sizeAt(const Argument& x, int axis, DataType type) {
  return build("sizeAt", x,
               [&] { return inCountingType(termCount(likeAxes({{x, Input(x).axis(axis)}}), 0), type); });
}

SDVariable positionsAlong(const Argument& x, int axis, DataType type) {
  return build("positionsAlong", x, [&] { return inCountingType(iota(x, axis), type); });
}

}  // namespace dodiff
