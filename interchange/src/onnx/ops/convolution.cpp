#include <algorithm>

#include "onnx/ops/families.hpp"
#include "onnx/ops/sliding.hpp"
#include "ops/symbolic/images.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

/// From [a, b, window...] to [window..., b, a].
SDVariable ourFilter(In filter) {
  std::vector<int> order = axesBetween(2, rankOf(filter));
  order.insert(order.end(), {1, 0});
  return permute(filter, order);
}

SDVariable biased(N n, In y) { return n.hasInput(2) ? biasAdd(y, n[2], {DataFormat::NCHW}) : y; }

SDVariable transposed(N n) {
  const std::vector<SlidingAxis> axes = slidingOf(n, n[1]);
  const std::vector<int> extra = perSpatialAxis(n, "output_padding", 0);
  const std::string_view mode = n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Integers wanted = n.integers("output_shape");  // some models list the batch and the channels too
  if (!wanted.empty() && wanted.size() != axes.size() && wanted.size() != axes.size() + 2)
    fail("its output_shape has {} sizes for {} spatial axes", wanted.size(), axes.size());

  const Slid lists = listsOf(axes);
  SDVariable y = transposedConvolution(
      n[0], ourFilter(n[1]),
      {lists.strides, lists.dilations, Padding::Valid, {}, n.axis("group", 1), DataFormat::NCHW});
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
  const SDVariable zeros = mergeAxes(broadcastToSizes(valueOf(sd, 0, n[0].dataType()), whole), 2, rank);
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
  const Slid lists = listsOf(axes);
  return convolution(
      wide, ourFilter(filter),
      {lists.strides, lists.dilations, Padding::Valid, lists.pads, n.axis("group", 1), DataFormat::NCHW});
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
