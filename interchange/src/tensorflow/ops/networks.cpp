// The layers of networks.
#include <algorithm>

#include "ops/symbolic/images.hpp"
#include "rearranging.hpp"
#include "tensorflow/ops/families.hpp"

namespace dodiff::detail::interchange {
namespace {

DataFormat formatOf(N n) {
  return n.choice("data_format", {"NHWC", "NCHW"}) == "NHWC" ? DataFormat::NHWC : DataFormat::NCHW;
}

/// The entries for the height and the width, of a list with `width` entries for each of four axes.
std::vector<int> spatial(N n, const std::string& name, int neutral = 1, int width = 1) {
  std::vector<int> all = toInts(n.integers(name));
  if (all.empty()) all.assign(std::size_t{4} * width, neutral);
  if (all.size() != std::size_t{4} * width) fail("attribute \"{}\" must have {} entries", name, 4 * width);
  const auto first = all.begin() + (formatOf(n) == DataFormat::NHWC ? width : 2 * width);
  const auto last = first + std::ptrdiff_t{2} * width;
  std::vector<int> some(first, last);
  std::fill(first, last, neutral);
  if (std::ranges::count(all, neutral) != std::ssize(all))
    fail("attribute \"{}\" is supported on the spatial axes alone", name);
  return some;
}

ConvAttrs slidingOf(N n) {
  ConvAttrs attrs{
      .strides = spatial(n, "strides"), .dilations = spatial(n, "dilations"), .dataFormat = formatOf(n)};
  const std::string_view padding = n.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  const std::vector<int> pads = spatial(n, "explicit_paddings", 0, 2);
  if (padding == "SAME") attrs.padding = Padding::Same;
  if (padding == "EXPLICIT") attrs.pads = {{pads[0], pads[1]}, {pads[2], pads[3]}};
  return attrs;
}

SDVariable convolve(N n, In x, In filter) {
  ConvAttrs attrs = slidingOf(n);
  const Size groups = Size(x, attrs.dataFormat == DataFormat::NHWC ? -1 : 1) / Size(filter, 2);
  attrs.groups = toInt(groups.integer().value_or(1));
  return conv2d(x, filter, attrs);
}

SDVariable inputGradient(N n) {
  const SDVariable x = broadcastToSizes(valueOf(n.sameDiff(), 0, n[2].dataType()), n.sizes(0));
  return vjp(convolve(n, x, n[1]), x, n[2]);
}

Mapping poolingRow(std::string_view name,
                   SDVariable (*pool)(const Argument&, const std::vector<int>&, const PoolAttrs&),
                   std::string_view opNames) {
  const auto build = [pool](N n) {
    const ConvAttrs sliding = slidingOf(n);
    return pool(n[0], spatial(n, "ksize"),
                {sliding.strides, {1}, sliding.padding, sliding.pads, sliding.dataFormat});
  };
  return {name, build, "ksize strides padding explicit_paddings data_format", opNames};
}

SDVariable fusedBatchNorm(N n) {
  if (n.flag("is_training", true)) fail("attribute \"is_training\" is true; freeze the graph for inference");
  const SDVariable centre = n.runningStatistic(3);
  const SDVariable spread = n.runningStatistic(4);
  // Outside training, TensorFlow writes a factor of 1, which is not the layer's.
  return batchNorm(n[0], n[1], n[2], centre, spread,
                   {.epsilon = n.number("epsilon", 1e-4),
                    .dataFormat = formatOf(n),
                    .frozen = centre.variableType() != VariableType::State ||
                              spread.variableType() != VariableType::State});
}

/// Where in x each element along an axis of a resized image lies, with each element's corner as its place.
SDVariable sourcesOf(N n, int axis) {
  SameDiff& sd = n.sameDiff();
  const Size length = n.sizes(1).at(axis - 1);
  const int ends = n.flag("align_corners") ? 1 : 0;
  const SDVariable scale = valueOf(sd, Size(n[0], axis) - ends, DataType::Float32) /
                           valueOf(sd, most(length - ends, 1), DataType::Float32);
  return (cast(countTo(sd, length), DataType::Float32) + (n.flag("half_pixel_centers") ? 0.5 : 0)) * scale;
}

Mapping resizing(std::string_view name, bool linear) {
  const auto build = [linear](N n) {
    if (n.sizes(1).size() != 2) fail("its size must have two entries");
    SDVariable x = linear ? as(n[0], DataType::Float32) : n[0];
    for (const int axis : {1, 2}) {
      const SDVariable sources = sourcesOf(n, axis);
      if (linear) {
        x = resampled(x, axis, sources - (n.flag("half_pixel_centers") ? 0.5 : 0));
      } else {
        x = takenAt(x, axis, floor(sources + (n.flag("align_corners") ? 0.5 : 0)));
      }
    }
    return x;
  };
  return {name, build, "align_corners half_pixel_centers"};
}

}  // namespace

Table tensorFlowNetworks() {
  constexpr std::string_view ofConv = "strides dilations padding explicit_paddings data_format";
  constexpr std::string_view ofNorm = "epsilon exponential_avg_factor data_format is_training";
  return {
      {"BiasAdd", [](N n) { return biasAdd(n[0], n[1], {formatOf(n)}); }, "data_format", "biasadd"},
      direct("Relu", relu, "relu"),
      {"Relu6", [](N n) { return where(n[0] >= 6, 6, relu(n[0])); }},
      {"LeakyRelu", [](N n) { return leakyRelu(n[0], n.number("alpha", 0.2)); }, "alpha"},
      {"Elu", [](N n) { return elu(n[0]); }},
      direct("Selu", selu),
      direct("Sigmoid", sigmoid, "sigmoid"),
      direct("Tanh", tanh, "tanh"),
      direct("Softplus", softplus, "softplus"),
      direct("Softsign", softsign, "softsign"),
      {"Softmax", [](N n) { return softmax(n[0]); }, "", "softmax"},
      {"LogSoftmax", [](N n) { return logSoftmax(n[0]); }, "", "log_softmax"},
      {"IdentityN", [](N n) { return n.inputsFrom(0); }},
      {"Conv2D", [](N n) { return convolve(n, n[0], n[1]); }, ofConv, "conv2d"},
      {"DepthwiseConv2dNative", [](N n) { return convolve(n, n[0], expandDims(mergeAxes(n[1], 2, 2), 2)); },
       ofConv},
      {"Conv2DBackpropInput", inputGradient, ofConv, "conv2d_transpose conv2d_input_gradient"},
      poolingRow("MaxPool", maxPool2d, "max_pool"),
      poolingRow("AvgPool", avgPool2d, "avg_pool"),
      {"FusedBatchNorm", fusedBatchNorm, ofNorm},
      {"FusedBatchNormV2", fusedBatchNorm, ofNorm},
      {"FusedBatchNormV3", fusedBatchNorm, ofNorm},
      resizing("ResizeNearestNeighbor", false),
      resizing("ResizeBilinear", true),
  };
}

}  // namespace dodiff::detail::interchange
