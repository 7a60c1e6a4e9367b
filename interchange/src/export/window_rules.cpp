// The rules of convolutions and pools, whose images are NHWC here and NCHW in ONNX.
#include "export/rules.hpp"

namespace dodiff::detail::interchange {
namespace {

/// How an op's windows lie along the height or the width.
struct WindowAxis {
  WindowAxis(R r, int index, Size inputLength, Size taps)
      : length(std::move(inputLength)),
        window(std::move(taps)),
        stride(r.get<std::vector<int>>("strides")[index]),
        dilation(r.get<std::vector<int>>("dilations")[index]) {
    const Size extent = (window - 1) * dilation + 1;
    if (r.has("pads")) {
      before = r.get<Integers>("pads")[std::size_t{2} * index];
      after = r.get<Integers>("pads")[std::size_t{2} * index + 1];
    } else {
      const Size total = samePadding(length, extent, stride);
      before = roundedDown(total / 2);
      after = total - before;
    }
    count = roundedDown((length + (before + after - extent)) / stride) + 1;
  }

  Size length, window;
  int stride, dilation;
  Size before = 0, after = 0, count = 0;
};

using WindowAxes = std::array<WindowAxis, 2>;

WindowAxes axesOf(R r, In images, const Sizes& window) {
  return {WindowAxis(r, 0, Size(images, 1), window[0]), WindowAxis(r, 1, Size(images, 2), window[1])};
}

/// In ONNX's order. None if some are not known.
std::optional<Integers> padsOf(const WindowAxes& axes) {
  Integers pads;
  for (const Size& width : {axes[0].before, axes[1].before, axes[0].after, axes[1].after}) {
    const auto known = width.integer();
    if (!known) return {};
    pads.push_back(*known);
  }
  return pads;
}

SDVariable withPadding(SDVariable images, const WindowAxes& axes) {
  for (int i = 0; i < 2; ++i) images = padded(images, i + 1, axes[i].before, axes[i].after);
  return images;
}

SDVariable onImages(const std::string& opType, SDVariables arguments, const AttributesData& attributes) {
  arguments[0] = permute(arguments[0], {0, 3, 1, 2});
  if (arguments.size() > 1) arguments[1] = permute(arguments[1], {3, 2, 0, 1});
  return permute(onnxNode(opType, arguments, attributes, {arguments[0].dataType(), {-1, -1, -1, -1}}),
                 {0, 2, 3, 1});
}

AttributesData slidingOf(R r) {
  return {{"strides", r.get<Integers>("strides")},
          {"dilations", r.get<Integers>("dilations")},
          {"group", r.get<std::int64_t>("groups")}};
}

/// With no padding, and then cut to the lengths.
SDVariable transposedTo(R r, const Sizes& lengths) {
  SDVariable x = onImages("ConvTranspose", {r[0], r[1]}, slidingOf(r));
  for (int i = 0; i < 2; ++i) {
    const WindowAxis axis(r, i, lengths[i], Size(r[1], i));
    const Size whole = (Size(r[0], i + 1) - 1) * axis.stride + (axis.window - 1) * axis.dilation + 1;
    x = padded(x, i + 1, 0 - axis.before, axis.length + axis.before - whole);
  }
  return x;
}

SDVariable transposed(R r) {
  Sizes lengths;
  for (int i = 0; i < 2; ++i) {
    const WindowAxis axis(r, i, 0, Size(r[1], i));
    const Size more = (axis.window - 1) * axis.dilation + 1 - axis.stride - axis.before - axis.after +
                      r.get<Integers>("outputPadding")[i];
    lengths.push_back(Size(r[0], i + 1) * axis.stride + (r.has("pads") ? more : 0));
  }
  return transposedTo(r, lengths);
}

/// A convolution too, with the batch and the channels swapped, and so the strides and the dilations.
SDVariable filterGradient(R r) {
  const WindowAxes axes = axesOf(r, r[0], sizesOf(r[2]));
  const SDVariable byGroup = splitAxis(withPadding(r[0], axes), 3, {r.get<std::int64_t>("groups"), -1});
  AttributesData attributes = slidingOf(r);
  std::swap(attributes["strides"], attributes["dilations"]);
  const SDVariable taps = onImages(
      "Conv", {mergeAxes(permute(byGroup, {4, 1, 2, 3, 0}), 3, 2), permute(r[1], {1, 2, 0, 3})}, attributes);
  return sliced(sliced(permute(taps, {1, 2, 0, 3}), 0, 0, axes[0].window), 1, 0, axes[1].window);
}

/// A pool as a weighted sum of gathered cells, which serves for its adjoint too.
class PoolTaps {
 public:
  PoolTaps(R r, const WindowAxes& axes, bool maximum) {
    SameDiff& sd = r.sameDiff();
    places_ = valueOf(sd, 0);
    SDVariable inside = sd.constant(NDArray::scalar(true));
    for (int i = 0; i < 2; ++i) {  // [height, width, taps down, taps across]
      const WindowAxis& axis = axes[i];
      const SDVariable length = valueOf(sd, axis.length);
      const SDVariable place = countTo(sd, axis.count, i, 4) * axis.stride +
                               countTo(sd, axis.window, i + 2, 4) * axis.dilation - valueOf(sd, axis.before);
      places_ = places_ * length + clip(place, 0, length - 1);
      inside = logicalAnd(inside, logicalAnd(place >= 0, place < length));
    }
    places_ = mergeAxes(places_, 2, 2);
    inside = expandDims(mergeAxes(inside, 2, 2), 3);
    if (maximum) {
      const SDVariable best = argmax(where(inside, cellsOf(r[1]), -std::numeric_limits<double>::infinity()),
                                     3, {.keepDims = true});
      weights_ = cast(best == countTo(sd, axes[0].window * axes[1].window, 0, 2), r[0].dataType());
    } else {
      weights_ = cast(inside, r[0].dataType());
      weights_ /= sum(r.get<bool>("countPadding") ? onesLike(weights_) : weights_, 2, {.keepDims = true});
    }
  }

  SDVariable pool(In images) const { return sum(chain(cellsOf(images), weights_), 3); }

  SDVariable spreadOver(In pooled, In like) const {
    return reshapeLike(
        scatterAdd(mergeAxes(zerosLike(like), 1, 2), places_, chain(expandDims(pooled, 3), weights_), 1),
        like);
  }

 private:
  SDVariable cellsOf(In images) const { return gather(mergeAxes(images, 1, 2), places_, 1); }

  SDVariable places_;   // [height, width, taps]
  SDVariable weights_;  // broadcast to [batch, height, width, taps, channels]
};

SDVariable pooled(R r, bool maximum, bool adjoint) {
  const auto window = r.get<Integers>("window");
  const WindowAxes axes = axesOf(r, r[1], {window.begin(), window.end()});
  if (adjoint) return PoolTaps(r, axes, maximum).spreadOver(r[0], r[1]);
  const auto pads = padsOf(axes);
  if (!pads || r[0].shape().elementCount() == 0 || !r[0].isSame(r[1]) ||
      r.get<Integers>("dilations") != Integers{1, 1})
    return PoolTaps(r, axes, maximum).pool(r[0]);
  AttributesData attributes = {
      {"kernel_shape", window}, {"strides", r.get<Integers>("strides")}, {"pads", *pads}};
  if (!maximum) attributes["count_include_pad"] = std::int64_t{r.get<bool>("countPadding") ? 1 : 0};
  return onImages(onnxName(r.op()), {r[0]}, attributes);
}

SDVariables pooledCodes(R r) {
  const auto window = r.get<std::vector<int>>("ksize");
  const auto strides = r.get<std::vector<int>>("strides");
  const SDVariable x = cast(r[0], DataType::Float32);
  const PoolAttrs attrs{.strides = {strides[1], strides[2]},
                        .padding = r.get<std::string>("padding") == "Same" ? Padding::Same : Padding::Valid};
  const SDVariable y =
      window[3] == 1 ? maxPool2d(x, {window[1], window[2]}, attrs)
                     : max(reshapeTo(x, joined(sizesOf(x, 0, 3), {Size(x, 3) / window[3], window[3]})), 4);
  return {cast(y, r[0].dataType()), r[1], r[2]};
}

}  // namespace

SDVariable convolutionNode(R r, In bias) {
  const WindowAxes axes = axesOf(r, r[0], sizesOf(r[1]));
  const auto pads = padsOf(axes);
  AttributesData attributes = slidingOf(r);
  if (pads) attributes["pads"] = *pads;
  SDVariables arguments = {pads ? r[0] : withPadding(r[0], axes), r[1]};
  if (!bias.empty()) arguments.push_back(bias);
  return onImages("Conv", arguments, attributes);
}

Rules windowRules() {
  return {
      {"conv2d", [](R r) { return convolutionNode(r, {}); }},
      {"conv2d_transpose", transposed},
      {"conv2d_input_gradient", [](R r) { return transposedTo(r, sizesOf(r[2], 1, 3)); }},
      {"conv2d_filter_gradient", filterGradient},
      {"max_pool", [](R r) { return pooled(r, true, false); }},
      {"max_pool_gradient", [](R r) { return pooled(r, true, true); }},
      {"avg_pool", [](R r) { return pooled(r, false, false); }},
      {"avg_pool_gradient", [](R r) { return pooled(r, false, true); }},
      {"quantized_max_pool", pooledCodes},
  };
}

}  // namespace dodiff::detail::interchange
