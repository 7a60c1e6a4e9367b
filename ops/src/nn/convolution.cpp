// A convolution y of x and w is bilinear, and so are its gradients. Each of the three ops has the other two
// as its rule.

#include "dodiff/ops/convolution.hpp"

#include <utility>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/array_steps.hpp"
#include "nn/windows.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

SDVariable convolve(In x, In w, const Attributes& attributes);
SDVariable inputGradient(In y, In w, In likeX, const Attributes& attributes);
SDVariable filterGradient(In x, In y, In likeW, const Attributes& attributes);

void checkFilter(const Input& x, const Input& filter, int rank, int groups) {
  x.requireType(types::floating);
  filter.requireSameTypeAs(x);
  filter.requireRank(rank + 2);
  if (groups < 1 || (filter.shape[-1] != unknownSize && filter.shape[-1] % groups != 0))
    fail("{} has shape {}, whose last size does not fall into {} groups", filter, filter.shape, groups);
}

void checkChannels(const Input& x, int axis, const Input& filter, std::int64_t wanted) {
  if (!mayEqual(x.shape[axis], wanted)) {
    fail("{} {} has {} channels on axis {}, but {} {} takes {}", x, x.shape, x.shape[axis], axis, filter,
         filter.shape, wanted);
  }
}

std::int64_t inputChannels(const Shape& filter, int groups) {
  return Shape{filter[-2], groups}.elementCount();
}

template <class Op>
class ConvolutionOp : public PreparedOp<Op> {
 public:
  static constexpr bool givesFilter = false;
  using PreparedOp<Op>::PreparedOp;

 protected:
  Shape shapeOfY(const Input& x, const Input& w) const {
    x.requireRank(4);
    checkFilter(x, w, 2, groups_);
    checkChannels(x, 3, w, inputChannels(w.shape, groups_));
    return {x.shape[0], sliding_.fitting(0, x, 1, w.shape[0]).count,
            sliding_.fitting(1, x, 2, w.shape[1]).count, w.shape[3]};
  }

  Kernel described(ConvolutionStep::Kind kind, const TensorType& x, const Shape& w) const {
    const Windows rows = sliding_.along(0, x.shape[1], w[0]);
    const Windows columns = sliding_.along(1, x.shape[2], w[1]);
    const ConvolutionStep step{kind, x.dataType, x.shape[0], rows, columns, groups_, w[2], w[3] / groups_};
    const auto isPointwise = [](const Windows& axis) {
      return axis.size == 1 && axis.stride == 1 && axis.count == axis.length;
    };
    if (groups_ > 1 || !isPointwise(rows) || !isPointwise(columns)) return {.step = stepOf(step)};
    // The pixels are the patches.
    const auto [type, pixels, filter, y, packing, ofCodes] = step.asProduct();
    using enum ConvolutionStep::Kind;
    return {.product = std::make_shared<ProductSpec>(
                kind == Forward         ? ProductSpec{type, pixels, filter, y}
                : kind == InputGradient ? ProductSpec{type, {y, false}, {filter.shape, true}, pixels.shape}
                                        : ProductSpec{type, {pixels.shape, true}, {y, false}, filter.shape})};
  }

  const Sliding& sliding() const { return sliding_; }
  int groups() const { return groups_; }

 private:
  /// With a filter for each entry, the entries become groups of channels, which takes knowing how many there
  /// are.
  SDVariables batched(const Batching& batching) const final {
    if (!Op::givesFilter && !batching.isBatched(1)) return batching.inLargerBatch(1);
    if (batching.count() < 1 || !std::in_range<int>(batching.count() * groups_)) return {};
    SDVariables arguments;
    for (int i = 0; i < Op::arity; ++i)
      arguments.push_back(mergeAxes(movedAxes(batching.stacked(i), 0, 1, 3), 3, 2));
    const SDVariable grouped = batching.again(arguments, {{"groups", batching.count() * groups_}}).front();
    return {movedAxes(splitAxis(grouped, 3, {batching.count(), -1}), 3, 1, 0)};
  }

  OpTraits plannerTraits() const final {
    return {.shapeOnly = ArgSet::only(2), .costly = true, .givesImages = !Op::givesFilter};
  }

  Sliding sliding_{this->attributes()};
  int groups_ = this->template attribute<int>("groups");
};

class Conv final : public ConvolutionOp<Conv> {
 public:
  static constexpr std::string_view name = "conv2d";
  static constexpr int arity = 2;
  using ConvolutionOp::ConvolutionOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {{inputs[0].dataType, shapeOfY(Input(*this, inputs, 0), Input(*this, inputs, 1, "filter"))}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    In g = gradientAt(gradients, 0);
    return {inputGradient(g, arg(1), arg(0), attributes()), filterGradient(arg(0), g, arg(1), attributes())};
  }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override {
    return described(ConvolutionStep::Kind::Forward, request.inputs[0], request.inputs[1].shape);
  }
};

/// An op of y and w that gives an x.
template <class Op>
class Transposed : public ConvolutionOp<Op> {
 public:
  using ConvolutionOp<Op>::ConvolutionOp;

  SDVariables doDiff(const SDVariables& gradients) const final {
    In g = gradientAt(gradients, 0);
    SDVariables results = {convolve(g, this->arg(1), this->attributes()),
                           filterGradient(g, this->arg(0), this->arg(1), this->attributes())};
    results.resize(Op::arity);
    return results;
  }

 private:
  Kernel prepareKernel(const KernelRequest& request) const final {
    return this->described(ConvolutionStep::Kind::InputGradient, request.outputs[0], request.inputs[1].shape);
  }
};

class InputGradient final : public Transposed<InputGradient> {
 public:
  static constexpr std::string_view name = "conv2d_input_gradient";
  static constexpr int arity = 3;
  using Transposed::Transposed;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input y(*this, inputs, 0);
    const Input x(*this, inputs, 2);
    y.requireSameTypeAs(x);
    y.requireShape(shapeOfY(x, Input(*this, inputs, 1, "filter")));
    return {x.type()};
  }
};

class ConvTranspose final : public Transposed<ConvTranspose> {
 public:
  static constexpr std::string_view name = "conv2d_transpose";
  static constexpr int arity = 2;
  using Transposed::Transposed;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input y(*this, inputs, 0);
    const Input w(*this, inputs, 1, "filter");
    y.requireRank(4);
    checkFilter(y, w, 2, groups());
    checkChannels(y, 3, w, w.shape[3]);
    return {{y.dataType,
             {y.shape[0], lengthAlong(0, y, w), lengthAlong(1, y, w), inputChannels(w.shape, groups())}}};
  }

 private:
  std::int64_t lengthAlong(int axis, const Input& y, const Input& w) const {
    const Windows windows = sliding().along(axis, unknownSize, w.shape[axis]);
    const std::optional<PadWidth>& pads = sliding().pads.at(axis);
    const int extra = extra_.at(axis);
    if (extra >= (pads ? windows.stride : 1))
      fail("outputPadding is {}, but must be less than the stride, and 0 with Padding::Same", extra);
    const std::int64_t spanned = Shape{y.shape[axis + 1], windows.stride}.elementCount();
    if (!pads) return spanned;
    if (spanned == unknownSize || windows.size == unknownSize) return unknownSize;
    const std::int64_t length =
        spanned - windows.stride + windows.extent() - pads->before - pads->after + extra;
    if (spanned == 0 || length < 1) fail("{} {} and the pads leave no cell of the result", y, y.shape);
    return length;
  }

  std::array<int, 2> extra_ = perAxis("outputPadding", attribute<std::vector<int>>("outputPadding"), 2, 0);
};

class FilterGradient final : public ConvolutionOp<FilterGradient> {
 public:
  static constexpr std::string_view name = "conv2d_filter_gradient";
  static constexpr bool givesFilter = true;
  static constexpr int arity = 3;
  using ConvolutionOp::ConvolutionOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input y(*this, inputs, 1);
    const Input w(*this, inputs, 2, "filter");
    y.requireSameTypeAs(w);
    y.requireShape(shapeOfY(Input(*this, inputs, 0), w));
    return {w.type()};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    In g = gradientAt(gradients, 0);
    return {inputGradient(arg(1), g, arg(0), attributes()), convolve(arg(0), g, attributes()), {}};
  }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override {
    return described(ConvolutionStep::Kind::FilterGradient, request.inputs[0], request.outputs[0].shape);
  }
};

SDVariable convolve(In x, In w, const Attributes& attributes) { return addNode<Conv>({x, w}, attributes); }

SDVariable inputGradient(In y, In w, In likeX, const Attributes& attributes) {
  return addNode<InputGradient>({y, w, likeX}, attributes);
}

SDVariable filterGradient(In x, In y, In likeW, const Attributes& attributes) {
  return addNode<FilterGradient>({x, y, likeW}, attributes);
}

template <class Op, class Attrs>
SDVariable apply(std::string_view function, int rank, const Companion& first, const Companion& second,
                 const Attrs& attrs) {
  return buildOn<2>(function, {first, second}, [&](In x, In filter) {
    constexpr bool transposed = std::same_as<Op, ConvTranspose>;
    Attributes attributes =
        Sliding::attributesOf(rank, attrs.strides, attrs.dilations, attrs.padding, attrs.pads);
    attributes["groups"] = attrs.groups;
    if constexpr (transposed)
      attributes["outputPadding"] = listAttribute(perAxis("outputPadding", attrs.outputPadding, rank, 0));

    // While errors can name the user's own variables.
    const Input input(x);
    const Input w(filter, "filter");
    checkConvolved(input, w, rank, attrs.groups, attrs.dataFormat, transposed);
    if (!transposed) Sliding(attributes).requireFit(input, attrs.dataFormat, subShape(w.shape, 0, rank));
    return asImages(x, rank, attrs.dataFormat, [&](In images) {
      return addNode<Op>({images, rank == 1 ? expandDims(filter, 0) : filter}, attributes);
    });
  });
}

}  // namespace

void checkConvolved(const Input& x, const Input& filter, int rank, int groups, DataFormat format,
                    bool transposed) {
  x.requireRank(rank + 2);
  checkFilter(x, filter, rank, groups);
  checkChannels(x, channelAxisOf(x, format), filter,
                transposed ? filter.shape[-1] : inputChannels(filter.shape, groups));
}

void registerConvolution(OpRegistry& registry) {
  registerOps<Conv, InputGradient, ConvTranspose, FilterGradient>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable conv1d(const Companion& x, const Companion& filter, const ConvAttrs& attrs) {
  return apply<Conv>("conv1d", 1, x, filter, attrs);
}

SDVariable conv2d(const Companion& x, const Companion& filter, const ConvAttrs& attrs) {
  return apply<Conv>("conv2d", 2, x, filter, attrs);
}

SDVariable convTranspose1d(const Companion& x, const Companion& filter, const ConvTransposeAttrs& attrs) {
  return apply<ConvTranspose>("convTranspose1d", 1, x, filter, attrs);
}

SDVariable convTranspose2d(const Companion& x, const Companion& filter, const ConvTransposeAttrs& attrs) {
  return apply<ConvTranspose>("convTranspose2d", 2, x, filter, attrs);
}

}  // namespace dodiff
