#include <cmath>
#include <map>
#include <tuple>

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

namespace {

using Norm = std::function<SDVariable(const SDVariable& rows, double epsilon)>;

/// Each norm that centres, in each layout of its kernels, made to normalise the rows of a matrix.
const std::map<std::string, Norm> centringNorms = {
    {"layer", [](const SDVariable& x, double epsilon) { return layerNorm(x, {}, {}, {epsilon}); }},
    {"group, channels last",
     [](const SDVariable& x, double epsilon) {
       return squeeze(groupNorm(expandDims(x, 2), 1, {}, {}, {epsilon}), 2);
     }},
    {"group, two of two channels",
     [](const SDVariable& x, double epsilon) {
       const SDVariable y = groupNorm(stackAlong({-x, -x, x, x}, 2), 2, {}, {}, {epsilon});
       return 0.5 * (unstack(y, 2)[2] + unstack(y, 2)[3]);
     }},
    {"batch, channels last",
     [](const SDVariable& x, double epsilon) {
       return transpose(batchNorm(transpose(x), {}, {}, {}, {}, {epsilon}));
     }},
    {"batch, channels first", [](const SDVariable& x, double epsilon) {
       const SDVariable y = batchNorm(stackAlong({x, x}), {}, {}, {}, {},
                                      {.epsilon = epsilon, .dataFormat = DataFormat::NCHW});
       return mean(y, 0);
     }}};

/// Rows that repeat these values so many times.
SDVariable repeating(SameDiff& sd, DataType type, const NDArray& rows, std::int64_t times) {
  return sd.var("x", tile(cast(sd.constant(rows), type), {1, times}).eval());
}

}  // namespace

TEST_CASE("a norm of equal numbers is 0, and has the slope that epsilon gives it") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  const std::int64_t width = GENERATE(7, 100, 5000);
  for (const auto& [name, norm] : centringNorms) {
    CAPTURE(name, type, width);
    SameDiff sd;
    const double largest = type == DataType::Float32 ? 3e38 : 1.7e308;
    const SDVariable x = repeating(sd, type, doubles({4, 1}, {12345.678, -0.1, largest, 0}), width);
    const SDVariable y = norm(x, 0.25);
    CHECK(gives(y, NDArray::zeros(x.shape(), type)));
    const SDVariable g = sd.constant(NDArray::normal(x.shape(), 1, 3, type));
    CHECK(roughly(vjp(y, x, g).eval(), (2 * (g - mean(g, 1, {.keepDims = true}))).eval()));
  }
}

TEST_CASE("a norm does not depend on the size of its numbers") {
  const auto [type, size, epsilon] =
      GENERATE(std::tuple(DataType::Float32, 2e19, 1e-5), std::tuple(DataType::Float32, 3e38, 1e-5),
               std::tuple(DataType::Float32, 1e-30, 0.0), std::tuple(DataType::Float64, 2e154, 1e-5),
               std::tuple(DataType::Float64, 1.7e308, 1e-5), std::tuple(DataType::Float64, 1e-200, 0.0));
  const std::int64_t times = GENERATE(1, 25, 1250);
  const double rounding = type == DataType::Float32 ? 3e-7 : 1e-13;
  const double third = 1 / std::sqrt(3.0);
  const auto given = [&, type = type](const std::vector<double>& values) {
    SameDiff sd;
    return repeating(sd, type, doubles({2, 4}, values), times).getArr();
  };
  CAPTURE(type, size, times);
  const NDArray input = given({-size, size, -size, size, -size, size, size, size});
  for (const auto& [name, norm] : centringNorms) {
    CAPTURE(name);
    SameDiff sd;
    const SDVariable x = sd.var("x", input);
    const SDVariable y = norm(x, epsilon);
    CHECK(gives(y, given({-1, 1, -1, 1, -3 * third, third, third, third}), rounding));
    // A gradient that is orthogonal to the ones and to y is only divided by the standard deviation.
    const SDVariable slope = vjp(y, x, sd.constant(given({1, 1, -1, -1, 0, 1, -1, 0})));
    CHECK(near((slope * size).eval(), given({1, 1, -1, -1, 0, 2 * third, -2 * third, 0}), 0, 30 * rounding));
  }
  SameDiff sd;
  CHECK(gives(rmsNorm(sd.var("x", input), {}, {epsilon}), given({-1, 1, -1, 1, -1, 1, 1, 1}), rounding));
}

TEST_CASE("a norm keeps the last digits of numbers that are far from 0") {
  const auto [type, base] =
      GENERATE(std::pair(DataType::Float32, 0x1p23), std::pair(DataType::Float64, 0x1p52));
  for (const auto& [name, norm] : centringNorms) {
    CAPTURE(name, type);
    SameDiff sd;
    const SDVariable x = repeating(sd, type, doubles({1, 2}, {base, base + 1}), 50);  // their mean is rounded
    CHECK(gives(norm(x, 0), (2 * (x - base) - 1).eval()));
  }
}

TEST_CASE("a norm has the same bits on any number of threads") {
  const NDArray input = NDArray::normal({6, 30000}, 1, 1);
  for (const auto& [name, norm] : centringNorms) {
    const auto onThreads = [&, &norm = norm](int threads) {
      const ThreadCount count(threads);
      SameDiff sd;
      return norm(sd.var("x", input) + 100, 1e-5).eval();
    };
    CAPTURE(name);
    CHECK(equal(onThreads(1), onThreads(3)));
  }
}

TEST_CASE("batch norm tracks exact statistics, none of a batch with NaN, and NaN for one that overflows") {
  SameDiff sd;
  const SDVariable centre = sd.state("mean", NDArray::ones({3}));
  const SDVariable spread = sd.state("variance", NDArray::ones({3}));
  const NDArray pair = NDArray::of<float>({2, 3}, {12345.678F, -2e19F, NAN, 12345.678F, 2e19F, 0});
  const SDVariable y = batchNorm(tile(sd.constant(pair), {50, 1}), {}, {}, centre, spread, {.momentum = 1});
  Plan step = sd.compile({.outputs = {y}, .training = true});
  step.run();
  CHECK(equal(step.output(0).rows(0, 2), NDArray::of<float>({2, 3}, {0, -1, NAN, 0, 1, NAN})));
  CHECK(equal(centre.getArr(), NDArray::of<float>({3}, {12345.678F, 0, 1})));
  CHECK(equal(spread.getArr(), NDArray::of<float>({3}, {0, NAN, 1})));
}
