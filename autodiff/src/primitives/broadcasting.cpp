// Repeating an array to a shape, and summing one down to a shape: each is the other's gradient.

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/shared_kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// An op that gives its first argument the shape of its second.
template <class Op>
class ToShape : public BuiltInOp<Op> {
 public:
  static constexpr int arity = 2;
  using BuiltInOp<Op>::BuiltInOp;

 protected:
  void requireFit(const Input& small, const Input& large) const {
    if (!align(small.shape, large.shape, alignment_)) {
      fail("{} has shape {}, which does not broadcast to that of {}, {}", small, small.shape, large,
           large.shape);
    }
  }

  const Alignment& alignment() const { return alignment_; }

 private:
  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1)}; }

  Alignment alignment_ =
      this->hasAttribute("dimension") ? Alignment(this->template attribute<Axes>("dimension")) : std::nullopt;
};

class BroadcastTo final : public ToShape<BroadcastTo> {
 public:
  static constexpr std::string_view name = "broadcast_to";
  using ToShape::ToShape;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    const Input like(*this, inputs, 1);
    requireFit(x, like);
    return {{x.dataType, like.shape}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    copyRuns(inputs[0], stridesOver(inputs[0].shape(), outputs[0].shape(), alignment()), outputs[0]);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {collect(gradientAt(gradients, 0), arg(), alignment()), {}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    if (!alignment()) return {spread(batching.raisedTo(batching.rank(1), 0), batching.stacked(1))};
    const auto small = batching.lyingAlong(*alignment(), 0, 1);
    if (!small) return {};
    return {spread(small->first.variable, batching.stacked(1), small->second)};
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return copyKernel(request,
                      {0, stridesOver(request.inputs[0].shape, request.outputs[0].shape, alignment())});
  }
};

class SumTo final : public ToShape<SumTo> {
 public:
  static constexpr std::string_view name = "sum_to";
  using ToShape::ToShape;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    const Input like(*this, inputs, 1);
    x.requireType(types::numeric);
    requireFit(like, x);
    return {{x.dataType, like.shape}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    if (!alignment() && inputs[0].shape() == outputs[0].shape())  // which keeps a -0, as the plan's view does
      return copyValues(inputs[0], outputs[0]);
    sumRuns({inputs[0].dataType(), inputs[0].shape(), outputs[0].shape(), alignment()}, inputs[0],
            outputs[0]);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {spread(gradientAt(gradients, 0), arg(), alignment()), {}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    const SDVariable like = batching.stacked(1);
    const Batching full(*this, {{batching[0], true}, {like, true}}, like);
    if (!alignment()) return {reshapeLike(collect(batching[0], full.raisedTo(batching.rank(0), 1)), like)};
    const auto small = full.lyingAlong(*alignment(), 1, 0);
    if (!small) return {};
    return {reshapeLike(collect(batching[0], small->first.variable, small->second), like)};
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto& [type, shape] = request.inputs[0];
    return sumKernel({type, shape, request.outputs[0].shape, alignment()});
  }
};

template <class Op>
SDVariable unlessShaped(const SDVariable& x, const SDVariable& like, const Alignment& alignment) {
  if (alignment) return addNode<Op>({x, like}, {{"dimension", listAttribute(*alignment)}});
  return isKnown(x.shape()) && x.shape() == like.shape() ? x : addNode<Op>({x, like});
}

}  // namespace

SDVariable spread(const SDVariable& x, const SDVariable& like, const Alignment& alignment) {
  return unlessShaped<BroadcastTo>(x, like, alignment);
}

SDVariable collect(const SDVariable& x, const SDVariable& like, const Alignment& alignment) {
  return unlessShaped<SumTo>(x, like, alignment);
}

void registerBroadcasting(OpRegistry& registry) { registerOps<BroadcastTo, SumTo>(registry); }

}  // namespace detail

using namespace detail;

SDVariable broadcastTo(const Argument& x, const SDVariable& like) {
  return build("broadcastTo", x, [&] { return addNode<BroadcastTo>({x, like}); });
}

SDVariable sumTo(const Argument& x, const SDVariable& like) {
  return build("sumTo", x, [&] { return addNode<SumTo>({x, like}); });
}

SDVariable zerosLike(const Argument& like) {
  return build("zerosLike", like, [&] { return broadcastTo(scalarLike(like, 0), like); });
}

SDVariable onesLike(const Argument& like) {
  return build("onesLike", like, [&] { return broadcastTo(scalarLike(like, 1), like); });
}

}  // namespace dodiff
