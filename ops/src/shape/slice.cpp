// A strided slice, and its gradient, which puts one back among zeros.

#include <algorithm>

#include "dodiff/ops/shape.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/array_steps.hpp"
#include "autodiff/shared_kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/slicing.hpp"
#include "linalg/walk/strided_copy.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

using List = std::vector<std::int64_t>;

/// The slices of an array's first axes. An open end is a place far beyond the array.
class Slices {
 public:
  explicit Slices(const Attributes& attributes)
      : begins_(attribute<List>(attributes, "begins")),
        ends_(attribute<List>(attributes, "ends")),
        steps_(attribute<List>(attributes, "steps")) {
    if (ends_.size() != begins_.size() || steps_.size() != begins_.size())
      fail("each slice needs a begin, an end and a step");
    std::ranges::for_each(steps_, requireStep);
  }

  Shape shapeOf(const Input& whole) const {
    if (std::ssize(steps_) > whole.shape.rank())
      fail("{} has shape {}, but {} slices were given", whole, whole.shape, steps_.size());
    List sizes = whole.shape.toVector();
    for (std::size_t axis = 0; axis < steps_.size(); ++axis) {
      if (sizes[axis] != unknownSize) sizes[axis] = resolve(axis, sizes[axis]).count;
    }
    return sizes;
  }

  Window windowOf(const Shape& whole) const {
    Window window{0, contiguousStrides(whole)};
    for (int axis = 0; axis < std::ssize(steps_); ++axis) {
      const SlicedAxis taken = resolve(axis, whole[axis]);
      window.offset += taken.first * window.strides[axis];
      window.strides[axis] *= taken.step;
    }
    return window;
  }

  /// The same slices, behind an axis that is taken whole.
  Attributes behindBatch() const {
    const auto after = [](std::int64_t first, List list) {
      list.insert(list.begin(), first);
      return list;
    };
    return {{"begins", after(0, begins_)}, {"ends", after(INT64_MAX, ends_)}, {"steps", after(1, steps_)}};
  }

 private:
  SlicedAxis resolve(std::size_t axis, std::int64_t size) const {
    return {{begins_[axis], ends_[axis], steps_[axis]}, size};
  }

  List begins_, ends_, steps_;
};

class StridedSlice final : public PreparedOp<StridedSlice> {
 public:
  static constexpr std::string_view name = "strided_slice";
  static constexpr int arity = 1;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    return {{x.dataType, slices_.shapeOf(x)}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override;

 private:
  SDVariables batched(const Batching& batching) const override {
    return batching.again({batching[0]}, slices_.behindBatch());
  }

  OpTraits plannerTraits() const override { return {.selects = true}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return copyKernel(request, slices_.windowOf(request.inputs[0].shape));
  }

  Slices slices_{attributes()};
};

class Unslice final : public PreparedOp<Unslice> {
 public:
  static constexpr std::string_view name = "unslice";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input part(*this, inputs, 0);
    const Input whole(*this, inputs, 1);
    part.requireShape(slices_.shapeOf(whole));
    return {{part.dataType, whole.shape}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {addNode<StridedSlice>({gradientAt(gradients, 0)}, attributes()), {}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    return batching.again({batching[0], batching.stacked(1)}, slices_.behindBatch());
  }

  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1)}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto& [type, part] = request.inputs[0];
    const Shape& whole = request.outputs[0].shape;
    const CopyStep::Part copy{request.inputs[0], 0, {0, contiguousStrides(part)}, 0, slices_.windowOf(whole)};
    return {.step = stepOf(CopyStep{{copy}, byteCount(whole, type)})};
  }

  Slices slices_{attributes()};
};

SDVariables StridedSlice::doDiff(const SDVariables& gradients) const {
  return {addNode<Unslice>({gradientAt(gradients, 0), arg()}, attributes())};
}

SDVariable sliceAlong(const SDVariable& x, const Axes& axes, const Slice& slice) {
  std::vector<Slice> slices(x.shape().rank());
  for (const int axis : Input(x).axes(axes)) slices[axis] = slice;
  return stridedSlice(x, slices);
}

}  // namespace

void registerSlice(OpRegistry& registry) { registerOps<StridedSlice, Unslice>(registry); }

}  // namespace detail

using namespace detail;

SDVariable stridedSlice(const Argument& x, const std::vector<Slice>& slices) {
  List begins;
  List ends;
  List steps;
  for (const Slice& slice : slices) {
    begins.push_back(slice.begin.value_or(slice.step > 0 ? 0 : INT64_MAX));
    ends.push_back(slice.end.value_or(slice.step > 0 ? INT64_MAX : INT64_MIN));
    steps.push_back(slice.step);
  }
  return build("stridedSlice", x, [&] {
    return addNode<StridedSlice>({x}, {{"begins", begins}, {"ends", ends}, {"steps", steps}});
  });
}

SDVariable stridedSlice(const Argument& x, int axis, const Slice& slice) {
  return build("stridedSlice", x, [&] { return sliceAlong(x, axis, slice); });
}

SDVariable reverse(const Argument& x, const Axes& axes) {
  return build("reverse", x, [&] { return sliceAlong(x, axes, {.step = -1}); });
}

}  // namespace dodiff
