// Ops that keep their argument's bytes, and so take no step in a plan.

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// An op that at most changes the shape.
template <class Op>
class View : public BuiltInOp<Op> {
 public:
  static constexpr int arity = 1;
  using BuiltInOp<Op>::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input x(*this, inputs, 0);
    return {{x.dataType, shapeOf(x, inputs)}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const final { copyValues(inputs[0], outputs[0]); }

  SDVariables doDiff(const SDVariables& gradients) const override {
    SDVariables results(Op::arity);
    if (!Access::traits(*this).stopsGradient) results[0] = reshapeLike(gradientAt(gradients, 0), this->arg());
    return results;
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike(); }

  virtual Shape shapeOf(const Input& x, InputTypes /*inputs*/) const { return x.shape; }
  OpTraits plannerTraits() const override { return {.selects = true}; }
  Kernel prepareKernel(const KernelRequest& /*request*/) const final { return Kernel::view(); }
};

class Identity final : public View<Identity> {
 public:
  static constexpr std::string_view name = "identity";
  using View::View;
};

class StopGradient final : public View<StopGradient> {
 public:
  static constexpr std::string_view name = "stop_gradient";
  using View::View;

 private:
  OpTraits plannerTraits() const override { return {.stopsGradient = true}; }
};

class StraightThrough final : public View<StraightThrough> {
 public:
  static constexpr std::string_view name = "straight_through";
  static constexpr int arity = 2;
  using View::View;

  SDVariables doDiff(const SDVariables& gradients) const override { return {{}, gradientAt(gradients, 0)}; }
  bool isStraightThrough() const override { return true; }

 private:
  Shape shapeOf(const Input& x, InputTypes inputs) const override {
    const Input surrogate(*this, inputs, 1, "surrogate");
    x.requireType(types::floating);
    surrogate.requireSameTypeAs(x);
    surrogate.requireShape(x.shape);
    return x.shape;
  }

  OpTraits plannerTraits() const override { return {.bypassed = ArgSet::only(0)}; }
};

class Reshape final : public View<Reshape> {
 public:
  static constexpr std::string_view name = "reshape";
  using View::View;

 private:
  /// Only one size of the attribute may be open, so the shape comes from what an entry would be reshaped to.
  SDVariables batched(const Batching& batching) const override {
    return {reshapeLike(batching[0], batching.repeated(batching.again({batching.entryLike(0)})[0]))};
  }

  Shape shapeOf(const Input& x, InputTypes /*inputs*/) const override {
    const auto shape = reshaped(x.shape, shape_);
    if (!shape)
      fail("{} has shape {}, whose {} elements do not fill {}", x, x.shape, x.shape.elementCount(), shape_);
    return *shape;
  }

  Shape shape_ = attribute<Shape>("shape");
};

class ReshapeLike final : public View<ReshapeLike> {
 public:
  static constexpr std::string_view name = "reshape_like";
  static constexpr int arity = 2;
  using View::View;

 private:
  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1), .selects = true}; }

  Shape shapeOf(const Input& x, InputTypes inputs) const override {
    const Input like(*this, inputs, 1);
    if (!mayEqual(x.shape.elementCount(), like.shape.elementCount())) {
      fail("{} {} and {} {} differ in their number of elements", x, x.shape, like, like.shape);
    }
    return like.shape;
  }
};

class RequireShape final : public View<RequireShape> {
 public:
  static constexpr std::string_view name = "require_shape";
  static constexpr int arity = 2;
  using View::View;

 private:
  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1), .selects = true}; }

  Shape shapeOf(const Input& /*x*/, InputTypes inputs) const override {
    const Input x(*this, inputs, 0, role_);
    const Input like(*this, inputs, 1);
    // A variable that was made of sizes alone has no name that a user knows.
    if (const DifferentialFunction* maker = arg(1).creator();
        maker != nullptr && Access::traits(*maker).shapeOnly.has(0))
      x.requireShape(like.shape);
    if (!mayEqual(x.shape, like.shape))
      fail("{} has shape {}, but {} has shape {}", x, x.shape, like, like.shape);
    return like.shape;
  }

  std::string role_ = attribute<std::string>("role");
};

class ExpandDims final : public View<ExpandDims> {
 public:
  static constexpr std::string_view name = "expand_dims";
  using View::View;

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axis"); }

  Shape shapeOf(const Input& x, InputTypes /*inputs*/) const override {
    std::vector<std::int64_t> sizes = x.shape.toVector();
    sizes.insert(sizes.begin() + normalizeAxis(axis_, x.shape.rank() + 1), 1);
    return sizes;
  }

  int axis_ = attribute<int>("axis");
};

class Squeeze final : public View<Squeeze> {
 public:
  static constexpr std::string_view name = "squeeze";
  using View::View;

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axis"); }

  Shape shapeOf(const Input& x, InputTypes /*inputs*/) const override {
    const int axis = x.axis(axis_);
    if (!mayEqual(x.shape[axis], 1))
      fail("{} has shape {}, whose axis {} is not of size 1", x, x.shape, axis_);
    std::vector<std::int64_t> sizes = x.shape.toVector();
    sizes.erase(sizes.begin() + axis);
    return sizes;
  }

  int axis_ = attribute<int>("axis");
};

class MergeAxes final : public View<MergeAxes> {
 public:
  static constexpr std::string_view name = "merge_axes";
  using View::View;

 private:
  SDVariables batched(const Batching& batching) const override {
    return {mergeAxes(batching[0], begin_ + 1, end_ - begin_)};
  }

  Shape shapeOf(const Input& x, InputTypes /*inputs*/) const override {
    if (begin_ < 0 || begin_ > end_ || end_ > x.shape.rank())
      fail("{} {} has no axes from {} up to {}", x, x.shape, begin_, end_);
    std::vector<std::int64_t> sizes = x.shape.toVector();
    sizes.insert(sizes.erase(sizes.begin() + begin_, sizes.begin() + end_),
                 subShape(x.shape, begin_, end_).elementCount());
    return sizes;
  }

  int begin_ = attribute<int>("begin");
  int end_ = attribute<int>("end");
};

class SplitAxis final : public View<SplitAxis> {
 public:
  static constexpr std::string_view name = "split_axis";
  using View::View;

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axis"); }

  Shape shapeOf(const Input& x, InputTypes /*inputs*/) const override {
    const int axis = x.axis(axis_);
    const auto parts = reshaped({x.shape[axis]}, sizes_);
    if (!parts && sizes_.rank() == 2 && sizes_[1] == unknownSize)
      fail("{} has shape {}, whose axis {} does not fall into {} equal parts", x, x.shape, axis, sizes_[0]);
    if (!parts) fail("{} has shape {}, whose axis {} does not fall into {}", x, x.shape, axis, sizes_);
    std::vector<std::int64_t> sizes = x.shape.toVector();
    sizes.insert(sizes.erase(sizes.begin() + axis), parts->begin(), parts->end());
    return sizes;
  }

  int axis_ = attribute<int>("axis");
  Shape sizes_ = splitSizesOf(attributes());
};

}  // namespace

SDVariable requireShapeOf(const SDVariable& x, const SDVariable& like, const std::string& role) {
  return isKnown(x.shape()) && x.shape() == like.shape() ? x
                                                         : addNode<RequireShape>({x, like}, {{"role", role}});
}

void registerViews(OpRegistry& registry) {
  registerOps<Identity, StopGradient, StraightThrough, Reshape, ReshapeLike, RequireShape, ExpandDims,
              Squeeze, MergeAxes, SplitAxis>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable identityOf(const Argument& x) {
  return build("identityOf", x, [&] { return addNode<Identity>({x}); });
}

SDVariable stopGradient(const Argument& x) {
  return build("stopGradient", x, [&] { return addNode<StopGradient>({x}); });
}

SDVariable straightThrough(const Argument& value, const SDVariable& surrogate) {
  return build("straightThrough", value, [&] { return addNode<StraightThrough>({value, surrogate}); });
}

SDVariable reshape(const Argument& x, const Shape& shape) {
  return build("reshape", x, [&] { return addNode<Reshape>({x}, {{"shape", listAttribute(shape)}}); });
}

SDVariable reshapeLike(const Argument& x, const SDVariable& like) {
  return build("reshapeLike", x, [&] { return addNode<ReshapeLike>({x, like}); });
}

SDVariable expandDims(const Argument& x, int axis) {
  return build("expandDims", x, [&] { return addNode<ExpandDims>({x}, {{"axis", axis}}); });
}

SDVariable splitAxis(const Argument& x, int axis, const std::vector<std::int64_t>& sizes) {
  return build("splitAxis", x, [&] { return addNode<SplitAxis>({x}, {{"axis", axis}, {"sizes", sizes}}); });
}

SDVariable mergeAxes(const Argument& x, int first, int count) {
  return build("mergeAxes", x, [&] {
    const int rank = x.shape().rank();
    const int begin = first < 0 ? first + rank : first;
    if (begin < 0 || count < 0 || count > rank - begin)
      fail("{} has shape {}, so it has no {} axes from axis {} on", Input(x), x.shape(), count, first);
    return count == 1 ? SDVariable(x) : addNode<MergeAxes>({x}, {{"begin", begin}, {"end", begin + count}});
  });
}

SDVariable squeeze(const Argument& x, int axis) {
  return build("squeeze", x, [&] { return addNode<Squeeze>({x}, {{"axis", axis}}); });
}

}  // namespace dodiff
