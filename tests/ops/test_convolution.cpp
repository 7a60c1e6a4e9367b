#include <random>

#include "support/support.hpp"

namespace {

/// The cells that one tap of each window sees, with `fill` as the padding.
SDVariable tapOf(const SDVariable& x, const Shape& window, const ConvAttrs& attrs, int row, int column,
                 double fill) {
  const SDVariable padded = pad(x, {{0, 0}, attrs.pads[0], attrs.pads[1], {0, 0}}, {.value = fill});
  const auto along = [&](int axis, std::int64_t tap) {
    const std::int64_t dilation = attrs.dilations[axis];
    return Slice{tap * dilation, padded.shape()[axis + 1] - (window[axis] - 1 - tap) * dilation,
                 attrs.strides[axis]};
  };
  return stridedSlice(padded, {{}, along(0, row), along(1, column)});
}

/// The taps of each window along a new first axis.
SDVariable tapsOf(const SDVariable& x, const Shape& window, const ConvAttrs& attrs, double fill) {
  SDVariables taps;
  for (int row = 0; row < window[0]; ++row) {
    for (int column = 0; column < window[1]; ++column)
      taps.push_back(tapOf(x, window, attrs, row, column, fill));
  }
  return stackAlong(taps);
}

SDVariable byDefinition(const SDVariable& x, const SDVariable& w, const ConvAttrs& attrs) {
  const Shape filter = w.shape();
  const SDVariable taps = tapsOf(x, filter, attrs, 0);
  const Shape shape = taps.shape();
  const SDVariable y = einsum("tpgi,tigo->pgo", {reshape(taps, {shape[0], -1, attrs.groups, filter[2]}),
                                                 reshape(w, {shape[0], filter[2], attrs.groups, -1})});
  return reshape(y, {shape[1], shape[2], shape[3], filter[3]});
}

/// On whole numbers, so that the order of a sum does not matter.
void checkSame(const SDVariable& actual, const SDVariable& expected, const SDVariables& inputs) {
  CHECK(gives(actual, expected.eval()));
  const SDVariable upstream =
      actual.sameDiff().constant(randomIntegers(actual.shape(), 5, 7, actual.dataType()));
  for (const SDVariable& input : inputs)
    CHECK(gives(vjp(actual, input, upstream), vjp(expected, input, upstream).eval()));
}

}  // namespace

TEST_CASE("convolution and pooling follow their definitions in random geometries") {
  std::mt19937 random(0);
  const auto from = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  for (int trial = 0; trial < 300; ++trial) {
    const bool depthwise = trial % 4 == 0;
    const DataType type = trial % 3 == 0 ? DataType::Float64 : DataType::Float32;
    const ConvAttrs attrs{.strides = {from(1, 4), from(1, 3)},
                          .dilations = {from(1, 3), from(1, 2)},
                          .pads = {{from(0, 5), from(0, 5)}, {from(0, 2), from(0, 2)}},
                          .groups = from(1, depthwise ? 40 : 3)};
    const Shape filter = {from(1, 3), from(1, 4), depthwise ? 1 : from(1, 20),
                          attrs.groups * (depthwise ? 1 : from(1, 20))};
    const Shape images = {from(1, 9), from(7, 15), from(7, 15), attrs.groups * filter[2]};
    CAPTURE(trial, images, filter);
    SameDiff sd;
    const SDVariable x = sd.var("x", randomIntegers(images, 5, trial, type));
    const SDVariable w = sd.var("w", randomIntegers(filter, 5, trial + 1, type));
    checkSame(conv2d(x, w, attrs), byDefinition(x, w, attrs), {x, w});

    const ConvAttrs inside{
        attrs.strides, attrs.dilations, Padding::Valid, {{from(0, 2), from(0, 2)}, {0, from(0, 1)}}};
    const PoolAttrs pool{inside.strides, inside.dilations, Padding::Valid, inside.pads};
    const SDVariable taps = tapsOf(x, {3, 2}, inside, -infinity);
    checkSame(maxPool2d(x, {3, 2}, pool),
              squeeze(gatherElements(taps, argmax(taps, 0, {.keepDims = true})), 0), {x});
    const SDVariable means =
        sum(tapsOf(x, {3, 2}, inside, 0), 0) / sum(tapsOf(onesLike(x), {3, 2}, inside, 0), 0);
    CHECK(roughly(avgPool2d(x, {3, 2}, pool).eval(), means.eval()));
    CHECK(roughly(grad(avgPool2d(x, {3, 2}, pool), x).eval(), grad(means, x).eval()));
  }
}

TEST_CASE("max pooling gives the gradient to the first maximum, and lets NaN through from any lane") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 6, 1}, {3, 3, -infinity, -infinity, 1, 2}));
  CHECK(gives(maxPool1d(x, 2), doubles({1, 3, 1}, {3, -infinity, 2})));
  CHECK(gives(grad(maxPool1d(x, 2), x), doubles({1, 6, 1}, {1, 0, 1, 0, 0, 1})));

  constexpr std::int64_t channels = 19;
  for (std::int64_t place = 0; place < 3 * channels; ++place) {
    NDArray values = NDArray::ones({1, 3, channels});
    NDArray expected = NDArray::ones({1, 1, channels});
    values.values<float>()[place] = expected.values<float>()[place % channels] = notANumber;
    CHECK(gives(maxPool1d(sd.constant(values), 3), expected));
    CHECK(gives(avgPool1d(sd.constant(values), 3), expected));
  }
}

TEST_CASE("an average over a large window stays accurate") {
  SameDiff sd;
  const SDVariable x = 0.1 * sd.constant(NDArray::ones({1, 1000, 1000, 1}));
  CHECK(gives(avgPool2d(x, {1000}), NDArray::of<float>({1, 1, 1, 1}, {0.1F}), 1e-6));
}

TEST_CASE("the arguments of convolution and pooling are checked") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 5, 5, 4});
  const SDVariable w = sd.placeHolder("w", DataType::Float32, {3, 3, 4, 6});
  CHECK(
      refuses([&] { conv2d(x, w, {.dataFormat = DataFormat::NCHW}); },
              R"(conv2d: "x" [-1, 5, 5, 4] has 5 channels on axis 1, but filter "w" [3, 3, 4, 6] takes 4)"));
  CHECK(refuses([&] { conv2d(x, w, {.groups = 4}); }, "does not fall into 4 groups"));
  CHECK(refuses([&] { conv2d(x, w, {.groups = 0}); }, "0 groups"));
  CHECK(refuses([&] { conv2d(x, w, {.strides = {0}}); }, "strides is {0}"));
  CHECK(refuses([&] { conv2d(x, w, {.strides = {1, 2, 2, 1}}); }, "one or two entries"));
  CHECK(refuses([&] { conv2d(x, w, {.dilations = {3}}); }, "spans 7 cells does not fit in the 5"));
  CHECK(refuses([&] { conv2d(x, w, {.padding = Padding::Same, .pads = {{1, 1}}}); }, "not both"));
  CHECK(refuses([&] { conv2d(x, w, {.pads = {{-1, 1}}}); }, "0 or more"));
  CHECK(refuses([&] { conv1d(x, w); }, "must have rank 3"));
  CHECK(refuses([&] { convTranspose2d(x, w); }, "takes 6"));
  CHECK(refuses([&] { convTranspose2d(conv2d(x, w), w, {.outputPadding = {1}}); }, "less than the stride"));
  CHECK(refuses([&] { convTranspose2d(conv2d(x, w), w, {.pads = {{3, 3}}}); }, "leave no cell"));
  CHECK(refuses([&] { maxPool2d(x, {2}, {.pads = {{2, 0}}}); }, "shorter than the window"));
  CHECK(refuses([&] { maxPool2d(x, {2}, {.dilations = {6}, .pads = {{1, 1}}}); }, "only padding"));
  CHECK(refuses([&] { avgPool2d(x, {}); }, "the window is {}"));
  CHECK(refuses([&] { upsample2d(x, {0}); }, "the factor is {0}"));
}
