// What the peers' fixtures do not show of the ops on volumes and images.

#include "support/support.hpp"

TEST_CASE("a transposed 3-D convolution is the gradient of the convolution") {
  const Padding padding = GENERATE(Padding::Valid, Padding::Same);
  const int stride = GENERATE(1, 2, 4);
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::normal({3, 2, 1, 2, 4}, 1, 1, DataType::Float64));
  const SDVariable y = sd.var("y", NDArray::normal({2, 2, 3, 2, 4}, 1, 2, DataType::Float64));
  const SDVariable spread = convTranspose3d(y, w, {{stride}, {1, 2, 1}, padding, {}, 2});
  const SDVariable x = sd.var("x", NDArray::zeros(spread.shape(), DataType::Float64));
  CHECK(roughly(spread.eval(), vjp(conv3d(x, w, {{stride}, {1, 2, 1}, padding, {}, 2}), x, y).eval()));
}

TEST_CASE("a window that does not fit a volume is an error, also when that shows only on feeding") {
  SameDiff sd;
  const NDArray thin = NDArray::ones({1, 2, 3, 3, 1});
  const NDArray filter = NDArray::ones({3, 3, 3, 1, 1});
  const SDVariable x = sd.var("x", thin);
  CHECK(refuses([&] { conv3d(x, filter); }, "does not fit"));
  CHECK(refuses([&] { maxPool3d(x, {3}); }, "does not fit"));
  CHECK(refuses([&] { conv3d(x, filter, {.strides = {1, 1}}); }, "one or 3 entries"));
  CHECK(refuses([&] { conv3d(x[0], filter); }, "rank 5"));
  CHECK(refuses([&] { conv3d(x, NDArray::ones({1, 1, 1, 2, 1})); }, "channels"));
  const SDVariable open =
      conv3d(sd.placeHolder("open", DataType::Float32, {1, -1, 3, 3, 1}), filter, {.strides = {2}});
  CHECK(refuses([&] { open.eval({{"open", thin}}); }, "conv3d"));
}

TEST_CASE("the first of equal maxima in a volume gets the gradient") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 1, 2, 1}, {0, 5, 5, 5}));
  CHECK(gives(grad(maxPool3d(x, {2, 1, 2}), x), doubles({1, 2, 1, 2, 1}, {0, 1, 0, 0})));
}

TEST_CASE("a pixel of weight 0 does not count, and a point that is nowhere gives NaN") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 3, 1}, {1, infinity, 3}));
  CHECK(gives(resize(x, {2}, {.alignCorners = true}), doubles({1, 2, 1}, {1, 3})));
  const NDArray grid = doubles({1, 5, 1}, {-1, 1, 9, infinity, notANumber});
  for (const Interpolation mode : {Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic})
    CHECK(gives(gridSample(x, grid, {.mode = mode, .alignCorners = true}),
                doubles({1, 5, 1}, {1, 3, 0, 0, notANumber})));
  CHECK(gives(gridSample(x, grid, {.padding = GridPadding::Border, .alignCorners = true}),
              doubles({1, 5, 1}, {1, 3, 3, 3, notANumber})));
}

TEST_CASE("the ops on images refuse what does not suit them") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({2, 4, 3, 3}));
  CHECK(refuses([&] { resize(x, {2}); }, "takes 2 sizes, not 1"));
  CHECK(refuses([&] { resize(x, {2, -1}); }, "cannot be -1"));
  CHECK(refuses([&] { resize(cast(x, DataType::UInt8), {2, 2}); }, "use cast"));
  CHECK(refuses([&] { gridSample(x, NDArray::ones({1, 2, 2, 2})); }, "must have shape [2, 2, 2, 2]"));
  CHECK(refuses([&] { spaceToDepth(x, 2); }, "does not fall into"));
  CHECK(refuses([&] { depthToSpace(x, 0); }, "at least 1"));
  CHECK(refuses([&] { rgbToHsv(transpose(x)); }, "must be 3"));
  CHECK(refuses([&] { avgPool2d(x, {2}, {.pads = {{0, 2}}, .countPadding = true, .ceilMode = true}); },
                "shorter than the window"));
}

TEST_CASE("a cubic sample far outside an image of ones is 1") {
  const GridPadding padding = GENERATE(GridPadding::Border, GridPadding::Reflection);
  const double far = GENERATE(7e4, 1e6, -1e30);
  const auto sample = [&](const SDVariable& image, const SDVariable& grid) {
    return gridSample(image, grid, {Interpolation::Cubic, padding});
  };
  const NDArray point = doubles({1, 1, 1, 2}, {far, 0}).castTo(DataType::Float32);
  CHECK(near(compute(sample, NDArray::ones({1, 2, 512, 1}), point), NDArray::ones({1, 1, 1, 1}), 1e-6));
}

TEST_CASE("an affine grid's axis of one point is in the middle, as in PyTorch") {
  const auto grid = [](const SDVariable& identity) { return affineGrid(identity, {1, 2}, true); };
  CHECK(equal(compute(grid, doubles({1, 2, 3}, {1, 0, 0, 0, 1, 0})), doubles({1, 1, 2, 2}, {-1, 0, 1, 0})));
}

TEST_CASE("errors of the ops on volumes and blocks speak of the user's own axes") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {1, 5, 2, 5, 1});
  CHECK(refuses([&] { conv3d(x, NDArray::ones({3, 3, 3, 1, 1})); }, "the 2 of spatial axis 1"));
  CHECK(refuses([&] { maxPool3d(x, {3}); }, "the 2 of spatial axis 1"));
  CHECK(refuses([&] { spaceToDepth(x[0].rename("image"), 2); },
                "\"image\" has shape [5, 2, 5, 1], whose axis 2"));
}
