#include <algorithm>

#include "autodiff/rule_ops.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/ops/sliding.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

using SlidingAxes = std::span<const SlidingAxis>;

/// From [a, b, window...] to [window..., b, a].
SDVariable ourFilter(In filter) {
  std::vector<int> order = axesBetween(2, rankOf(filter));
  order.insert(order.end(), {1, 0});
  return permute(filter, order);
}

/// Of three or more spatial axes, the first joins the batch, and its taps join the channels.
SDVariable convolve(In x, In filter, SlidingAxes axes, int groups) {
  if (axes.size() <= 2) {
    const Slid lists = listsOf(axes);
    return (axes.size() == 1 ? conv1d : conv2d)(
        x, ourFilter(filter),
        {lists.strides, lists.dilations, Padding::Valid, lists.pads, groups, DataFormat::NCHW});
  }
  const SlidingAxis& first = axes.front();
  const SDVariable wide = padded(x, 2, first.pads.before, first.pads.after);
  const Size count = roundedDown((Size(wide, 2) - first.extent()) / first.stride) + 1;
  const SDVariable taps =
      gather(wide, windowPlaces(x.sameDiff(), count, first.window, first.stride, first.dilation), 2);
  const SDVariable flat = mergeAxes(mergeAxes(moveAxis(taps, 2, 1), 2, 4), 0, 2);
  const SDVariable y = convolve(flat, mergeAxes(filter, 1, 3), axes.subspan(1), groups);
  return moveAxis(reshapeTo(y, joined({Size(x, 0), count}, sizesOf(y, 1))), 1, 2);
}

/// The adjoint of convolve with no padding.
SDVariable convolveTransposed(In x, In filter, SlidingAxes axes, int groups) {
  if (axes.size() <= 2) {
    const Slid lists = listsOf(axes);
    return (axes.size() == 1 ? convTranspose1d : convTranspose2d)(
        x, ourFilter(filter), {lists.strides, lists.dilations, Padding::Valid, {}, groups, DataFormat::NCHW});
  }
  SameDiff& sd = x.sameDiff();
  const SlidingAxis& first = axes.front();
  const Size count(x, 2);
  const SDVariable y = convolveTransposed(mergeAxes(moveAxis(x, 2, 1), 0, 2), mergeAxes(filter, 1, 3),
                                          axes.subspan(1), groups);
  const Size channels = Size(y, 1) / first.window;
  const SDVariable taps =
      moveAxis(reshapeTo(y, joined({Size(x, 0), count, channels, first.window}, sizesOf(y, 2))), 1, 2);
  const Sizes whole =
      joined({Size(x, 0), channels, (count - 1) * first.stride + first.extent()}, sizesOf(y, 2));
  return scatterAdd(broadcastToSizes(valueOf(sd, 0, x.dataType()), whole),
                    windowPlaces(sd, count, first.window, first.stride, first.dilation), taps, 2);
}

SDVariable biased(N n, In y) { return n.hasInput(2) ? biasAdd(y, n[2], {DataFormat::NCHW}) : y; }

SDVariable transposed(N n) {
  const std::vector<SlidingAxis> axes = slidingOf(n, n[1]);
  const std::vector<int> extra = perSpatialAxis(n, "output_padding", 0);
  const std::string_view mode = n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Integers wanted = n.integers("output_shape");  // some models list the batch and the channels too
  if (!wanted.empty() && wanted.size() != axes.size() && wanted.size() != axes.size() + 2)
    fail("its output_shape has {} sizes for {} spatial axes", wanted.size(), axes.size());

  SDVariable y = convolveTransposed(n[0], n[1], axes, n.axis("group", 1));
  for (int i = 0; i < std::ssize(axes); ++i) {
    Size before = axes[i].pads.before;
    Size total = axes[i].pads.before + axes[i].pads.after;
    if (!wanted.empty() || mode.starts_with("SAME")) {
      total = wanted.empty() ? Size(axes[i].extent() - axes[i].stride + extra[i])
                             : Size(y, i + 2) + extra[i] - wanted[wanted.size() - axes.size() + i];
      before = mode == "SAME_UPPER" ? roundedDown(most(total, 0) / 2) : roundedUp(most(total, 0) / 2);
    }
    y = padded(y, i + 2, 0 - before, extra[i] - (total - before));
  }
  return biased(n, y);
}

/// Adds the columns, each a block of the image, where they overlap.
SDVariable columnsToImage(N n) {
  SameDiff& sd = n.sameDiff();
  const Sizes image = n.sizes(1);
  const Sizes block = n.sizes(2);
  const auto rank = static_cast<int>(image.size());
  const auto list = [&](const std::string& name, std::size_t count, int least) {
    const std::vector<int> given = n.has(name) ? toInts(n.integers(name)) : std::vector(count, least);
    if (given.size() != count || block.size() != image.size() || rank == 0 || std::ranges::min(given) < least)
      fail("its {} and its block_shape do not suit an image of rank {}", name, rank);
    return given;
  };
  const std::vector<int> pads = list("pads", 2 * image.size(), 0);
  const std::vector<int> strides = list("strides", image.size(), 1);
  const std::vector<int> dilations = list("dilations", image.size(), 1);

  Sizes whole = {Size(n[0], 0), Size(n[0], 1) / productOf(block)};
  SDVariable places = valueOf(sd, 0);  // [block..., count...]
  for (int i = 0; i < rank; ++i) {
    const Size& length = whole.emplace_back(image[i] + pads[i] + pads[rank + i]);
    const Size count = roundedDown((length - (block[i] - 1) * dilations[i] - 1) / strides[i]) + 1;
    places = places * valueOf(sd, length) + countTo(sd, block[i], i, 2 * rank) * dilations[i] +
             countTo(sd, count, rank + i, 2 * rank) * strides[i];
  }
  const SDVariable zeros = mergeAxes(broadcastToSizes(valueOf(sd, 0, n[0].dataType()), whole), 2, rank + 2);
  const SDVariable cells = reshapeTo(n[0], joined({whole[0], whole[1]}, sizesOf(places)));
  SDVariable y = reshapeTo(scatterAdd(zeros, places, cells, 2), whole);
  for (int i = 0; i < rank; ++i) y = padded(y, i + 2, -pads[i], -pads[rank + i]);
  return y;
}

}  // namespace

SDVariable convolved(N n, In x, In filter) {
  std::vector<SlidingAxis> axes = slidingOf(n, filter);
  SDVariable wide = x;
  for (int i = 0; i < std::ssize(axes); ++i) {
    const auto pads = automaticPads(n, axes[i], Size(x, i + 2));
    if (!pads) continue;
    const auto before = pads->first.integer();
    const auto after = pads->second.integer();
    if (before && after) {
      axes[i].pads = {*before, *after};
    } else {
      wide = padded(wide, i + 2, pads->first, pads->second);
    }
  }
  return convolve(wide, filter, axes, n.axis("group", 1));
}

Table onnxConvolution() {
  return {
      {"Conv", [](N n) { return biased(n, convolved(n, n[0], n[1])); },
       "auto_pad dilations group kernel_shape pads strides", "conv2d"},
      {"ConvTranspose", transposed,
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides", "conv2d_transpose"},
      {"Col2Im", columnsToImage, "dilations pads strides"},
  };
}

}  // namespace dodiff::detail::interchange
