#include "support/support.hpp"

TEST_CASE("the norm layers centre first") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::of<float>({1, 2}, {1e6F - 1, 1e6F + 1}));
  const NDArray expected = NDArray::of<float>({1, 2}, {-1, 1});
  CHECK(gives(layerNorm(x, {}, {}, {.epsilon = 0}), expected));
  CHECK(gives(groupNorm(x, 1, {}, {}, {.epsilon = 0}), expected));
  CHECK(gives(transpose(batchNorm(transpose(x), {}, {}, {}, {}, {.epsilon = 0})), expected));
}

TEST_CASE("batch norm uses and tracks the batch's statistics in training plans alone") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 1});
  const SDVariable centre = sd.state("mean", doubles({2}));
  const SDVariable spread = sd.state("variance", doubles({4}));
  const auto normalized = [&](const SDVariable& input) {
    return batchNorm(input, {}, {}, centre, spread, {.epsilon = 0, .momentum = 0.25});
  };
  const auto statistics = [&] { return concat({centre, spread}).eval(); };
  const SDVariable y = normalized(x);
  const Arrays feeds = {{"x", doubles({2, 1}, {2, 10})}};
  CHECK(gives(y, doubles({2, 1}, {0, 4}), 0, feeds));
  CHECK(gives(grad(y, x), doubles({2, 1}, {0.5, 0.5}), 0, feeds));
  sd.compile({.feeds = feeds, .outputs = {shapeOf(y)}, .training = true}).run();
  sd.compile({.feeds = {{"x", doubles({0, 1}, {})}}, .outputs = {y}, .training = true}).run();
  CHECK(equal(statistics(), doubles({2, 4})));

  Plan training = sd.compile({.feeds = feeds, .outputs = {y, grad(y, x)}, .training = true});
  training.run();
  CHECK(equal(training.output(0), doubles({2, 1}, {-1, 1})));
  CHECK(equal(statistics(), doubles({3, 11})));  // a quarter of the way to 6, and to 32

  SECTION("two uses track one after the other") {
    sd.compile({.feeds = feeds, .outputs = {y, normalized(x / 2)}, .training = true}).run();
    CHECK(equal(statistics(), doubles({0.75 * 3.75 + 0.25 * 3, 0.75 * 16.25 + 0.25 * 8})));
  }
  SECTION("one value says nothing of the variance") {
    sd.compile({.feeds = {{"x", doubles({1, 1}, {7})}}, .outputs = {y}, .training = true}).run();
    CHECK(equal(statistics(), doubles({4, 11})));
  }
  SECTION("what cannot be tracked is refused") {
    CHECK(refuses([&] { sd.compile({feeds, {y}, {{centre, centre + 1}}, true}); }, R"(tracks "mean")"));
    CHECK(refuses([&] { cond(sum(x) > 0, [&] { return normalized(x); }, [&] { return x; }); },
                  "inside a loop or a branch"));
    CHECK(
        refuses([&] { batchNorm(x, {}, {}, sd.var("v", doubles({0})), spread); }, R"("v" must be a state)"));
    CHECK(refuses([&] { batchNorm(x, {}, {}, centre, {}); }, "runningVariance is empty"));
  }
}

TEST_CASE("a gain or bias does not stretch") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {2, 4});
  const SDVariable open = sd.placeHolder("open", DataType::Float32, {-1});
  const Arrays feeds = {{"x", NDArray::zeros({2, 4})}, {"open", NDArray::zeros({1})}};
  CHECK(refuses([&] { layerNorm(x, sd.var("g", NDArray::ones({1})), {}); },
                R"(layerNorm: gain "g" has shape [1], but "x" [2, 4] takes one of shape [4])"));
  CHECK(refuses([&] { layerNorm(x, {}, open).eval(feeds); }, R"(bias "open" has shape [1])"));
  CHECK(refuses([&] { groupNorm(x, 3, {}, {}); }, "does not fall into 3 equal parts"));
  CHECK(refuses([&] { rmsNorm(x, {}, {.epsilon = -1}); }, "epsilon"));
}
