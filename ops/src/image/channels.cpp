// Ops that work across an image's channels.

#include <limits>

#include "dodiff/ops/normalization.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "image/layout.hpp"

namespace dodiff {

using namespace detail;
using namespace symbolic;

namespace {

/// Whether x's channels are last.
bool checkBlocks(In x, int block, DataFormat format) {
  Input(x).requireRank(4);
  if (block < 1) fail("a block must have a size of at least 1, not {}", block);
  return channelAxisOf(Input(x), format) != 1;
}

/// The order that takes `from` to `to`. Both name the axes by letters.
Axes orderBetween(std::string_view from, std::string_view to) {
  std::vector<int> order;
  for (const char axis : to) order.push_back(static_cast<int>(from.find(axis)));
  return order;
}

/// Letters for the six axes, where i and j are the row and the column within a block.
std::string_view inSpace(bool channelsLast) { return channelsLast ? "nhiwjc" : "nchiwj"; }
std::string inDepth(bool channelsLast, bool byChannel) {
  const std::string depth = byChannel ? "cij" : "ijc";
  return channelsLast ? "nhw" + depth : "n" + depth + "hw";
}

SDVariables threeChannels(In x) {
  const Input colours(x);
  colours.requireType(types::floating);
  colours.requireRankAtLeast(1);
  if (!mayEqual(colours.shape[-1], 3))
    fail("{} has shape {}, but its last size must be 3", colours, colours.shape);
  return split(x, {1, 1, 1}, -1);
}

}  // namespace

SDVariable spaceToDepth(const Argument& x, int block, const BlockAttrs& attrs) {
  return build("spaceToDepth", x, [&] {
    const bool isLast = checkBlocks(x, block, attrs.dataFormat);
    const int height = isLast ? 1 : 2;
    for (const int axis : {height, height + 1}) {
      if (x.shape()[axis] > 0 && x.shape()[axis] % block != 0)
        fail("{} has shape {}, whose axis {} does not fall into blocks of {}", Input(x), x.shape(), axis,
             block);
    }
    const SDVariable cells = splitAxis(splitAxis(x, height + 1, {-1, block}), height, {-1, block});
    return mergeAxes(permute(cells, orderBetween(inSpace(isLast), inDepth(isLast, attrs.byChannel))),
                     isLast ? 3 : 1, 3);
  });
}

SDVariable depthToSpace(const Argument& x, int block, const BlockAttrs& attrs) {
  return build("depthToSpace", x, [&] {
    const bool isLast = checkBlocks(x, block, attrs.dataFormat);
    const int height = isLast ? 1 : 2;
    using List = std::vector<std::int64_t>;
    const SDVariable cells =
        splitAxis(x, isLast ? 3 : 1, attrs.byChannel ? List{-1, block, block} : List{block, block, -1});
    const SDVariable moved = permute(cells, orderBetween(inDepth(isLast, attrs.byChannel), inSpace(isLast)));
    return mergeAxes(mergeAxes(moved, height + 2, 2), height, 2);
  });
}

/// In Float64, where the squares of Float32 always fit. A square that overflows even there gives NaN, not 0.
SDVariable localResponseNorm(const Argument& x, int size, const LocalResponseAttrs& attrs) {
  return build("localResponseNorm", x, [&] {
    Input(x).requireType(types::floating);
    constexpr int widest = 1024;
    if (size < 1 || size > widest) fail("the size must be from 1 to {}, not {}", widest, size);
    const int channels = channelAxisOf(Input(x), attrs.dataFormat);
    const SDVariable wide = as(x, DataType::Float64);
    const SDVariable squares = padded(square(wide), channels, (size - 1) / 2, size / 2);
    SDVariable total = stridedSlice(squares, channels, {size - 1});
    for (int first = 0; first < size - 1; ++first)
      total += stridedSlice(squares, channels, {first, first + 1 - size});
    const SDVariable base = attrs.bias + attrs.alpha * (total / size);
    return as(where(isInf(base), std::numeric_limits<double>::quiet_NaN(), wide * pow(base, -attrs.beta)),
              x.dataType());
  });
}

SDVariable rgbToHsv(const Argument& rgb) {
  return build("rgbToHsv", rgb, [&] {
    const SDVariables c = threeChannels(rgb);
    const SDVariable value = max(rgb, -1, {.keepDims = true});
    const SDVariable range = value - min(rgb, -1, {.keepDims = true});
    const auto sixths = [&](int largest) {
      return (c[(largest + 1) % 3] - c[(largest + 2) % 3]) / range + 2 * largest;
    };
    const SDVariable ofRed = sixths(0);
    const SDVariable ofGreen = sixths(1);
    const SDVariable ofOthers = where(c[1] == value, ofGreen, sixths(2));
    const SDVariable turn = where(c[0] == value, ofRed, ofOthers) / 6;
    return concat(
        {where(range == 0, 0, where(turn < 0, turn + 1, turn)), where(value <= 0, 0, range / value), value},
        -1);
  });
}

/// Each channel falls away from the value by the saturation, as the hue turns away from that channel's own.
SDVariable hsvToRgb(const Argument& hsv) {
  return build("hsvToRgb", hsv, [&] {
    const SDVariables c = threeChannels(hsv);
    const SDVariable sixths = mod(6 * c[0] + NDArray::of<double>({3}, {5, 3, 1}).castTo(hsv.dataType()), 6);
    return c[2] * (1 - c[1] * clip(minimum(sixths, 4 - sixths), 0, 1));
  });
}

}  // namespace dodiff
