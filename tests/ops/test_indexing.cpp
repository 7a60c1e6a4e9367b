#include "support/support.hpp"

TEST_CASE("a slice follows Python's rules") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 1, 2, 3, 4}));
  const std::vector<std::pair<Slice, std::vector<double>>> cases = {
      {{}, {0, 1, 2, 3, 4}},     {{-2}, {3, 4}},
      {{1, 100, 2}, {1, 3}},     {{3, 1}, {}},
      {{-100, 2}, {0, 1}},       {{{}, {}, -2}, {4, 2, 0}},
      {{100, 2, -1}, {4, 3}},    {{-100, {}, -1}, {}},
      {{1, {}, INT64_MAX}, {1}}, {{{}, {}, INT64_MIN}, {4}}};
  for (const auto& [slice, expected] : cases) CHECK(gives(stridedSlice(x, 0, slice), doubles(expected)));
  CHECK(refuses([&] { stridedSlice(x, 0, {.step = 0}); }, "step cannot be 0"));
  CHECK(refuses([&] { stridedSlice(x, {{0}, {0}}); }, "but 2 slices were given"));
}

TEST_CASE("parts must fit together") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::zeros({2, 3}));
  const SDVariable open = sd.placeHolder("open", DataType::Float32, {-1, -1});
  CHECK(concat({open, x}).shape() == Shape{-1, 3});
  CHECK(refuses([&] { concat(SDVariables()); }, "at least one variable"));
  CHECK(refuses([&] { concat({x, transpose(x)}); }, "may differ only along axis 0"));
  CHECK(refuses([&] { stackAlong({x, transpose(x)}); }, "must have shape [2, 3]"));
  CHECK(refuses([&] { split(x, {1, 1}, 1); }, "must fill axis 1"));
  CHECK(refuses([&] { split(x, {4, -1}, 1); }, "must fill axis 1"));
  CHECK(refuses([&] { unstack(open); }, "use scan"));
  CHECK(refuses([&] { tile(x, {2}); }, "but 1 counts were given"));
  CHECK(refuses([&] { tile(x, {-1, 1}); }, "a size cannot be -1"));
  CHECK(refuses([&] { pad(x, {{2, 0}, {0, 0}}, {PadMode::Reflect}); }, "reflects at most 1"));
  const SDVariable late = pad(open, {{0, 2}, {0, 0}}, {PadMode::Reflect});
  CHECK(refuses([&] { late.eval({{"open", NDArray::zeros({2, 3})}}); }, "the reflection"));
}

TEST_CASE("repeated indices add their gradients, and the last write wins") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3}));
  const SDVariable indices = sd.constant(NDArray::of<int>({3}, {2, 0, -1}));
  const SDVariable updates = sd.var("updates", doubles({10, 20, 30}));
  CHECK(gives(grad(gather(x, indices), x), doubles({1, 0, 2})));
  const SDVariable written = scatterUpdate(x, indices, updates);
  CHECK(gives(written, doubles({20, 2, 30})));
  CHECK(gives(grad(written, updates), doubles({0, 1, 1})));
  CHECK(gives(grad(written, x), doubles({0, 1, 0})));
  const SDVariable ids = sd.constant(NDArray::of<int>({3}, {2, 0, 2}));
  CHECK(gives(segmentMax(updates, ids, 3), doubles({20, -infinity, 30})));
  CHECK(gives(grad(segmentMax(minimum(x, 0) + x - stopGradient(x), ids, 3), x), doubles({0.5, 1, 0.5})));
}

TEST_CASE("an index out of range is an error that names it, and writes nothing") {
  SameDiff sd;
  const SDVariable x = sd.state("x", doubles({1, 2, 3}));
  const SDVariable indices = sd.placeHolder("i", DataType::Int64, {2});
  const SDVariable two = sd.constant(doubles({7, 8}));
  const std::int64_t bad = GENERATE(3, -4);
  const Arrays feeds = {{"i", NDArray::of<std::int64_t>({2}, {0, bad})}};
  const std::string message =
      "has " + std::to_string(bad) + " at position 1, which is out of range for an axis of size 3";
  for (const SDVariable& y :
       {gather(x, indices), gatherElements(x, indices), gatherNd(x, expandDims(indices, 1)),
        oneHot(indices, 3), segmentSum(two, indices, 3)}) {
    CHECK(refuses([&] { y.eval(feeds); }, message));
  }
  Plan plan = sd.compile({.feeds = feeds, .updates = {{x, scatterAdd(x, indices, two)}}});
  CHECK(refuses([&] { plan.run(); }, message));
  CHECK(equal(x.getArr(), doubles({1, 2, 3})));
  CHECK(refuses([&] { gather(x, two); }, "must be Int32 or Int64"));
  CHECK(refuses([&] { scatterAdd(x, indices, x); }, "must have shape [2]"));
}

TEST_CASE("a negative label is an error, and does not count from the end") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable ids = sd.constant(NDArray::of<int>({2}, {1, -100})).rename("ids");
  for (const SDVariable& y :
       {oneHot(ids, 1000), segmentSum(x, ids, 1000), segmentMean(x, ids, 1000), segmentMax(x, ids, 1000),
        grad(segmentSum(x, ids, 1000), x), layers::embedding(ids, "embedding", 1000, 2)}) {
    CHECK(refuses([&] { y.eval(); }, R"("ids" has -100 at position 1)"));
  }
}

TEST_CASE("scatterMul has exact derivatives at zeros, and counts an index from either end") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 3, infinity}));
  const SDVariable updates = sd.var("updates", doubles({0, 5, 0, 7}));
  const SDVariable y = scatterMul(x, NDArray::of({4}, {0, 1, -3, 0}), updates);
  CHECK(gives(y, doubles({0, 15, infinity})));
  CHECK(gives(grad(y, updates), doubles({0, 3, 0, 0})));
  CHECK(gives(hessian(y[0], updates)[0], doubles({0, 0, 14, 0})));
  CHECK(refuses([&] { scatterMul(x, NDArray::of({4}, {0, 1, -4, 0}), updates).eval(); }, "-4"));
  CHECK(gives(
      scatterDiv(sd.constant(NDArray::of({1}, {100})), NDArray::of({2}, {0, 0}), NDArray::of({2}, {3, 4})),
      NDArray::of({1}, {8})));
}

TEST_CASE("searchSorted and interpolate refuse points that are out of order") {
  SameDiff sd;
  const NDArray jumbled = doubles({0, 2, 1});
  const SDVariable x = sd.var("x", NDArray::scalar(0.5));
  CHECK(refuses([&] { searchSorted(jumbled, x).eval(); }, "its element 2 is less than the one before"));
  CHECK(refuses([&] { interpolate(x, sd.var("xs", jumbled), jumbled).eval(); }, R"("xs" must ascend)"));
  CHECK(refuses([&] { interpolate(x, doubles({0, 1}), jumbled); }, "the same number of points"));
}

TEST_CASE("interpolate is exact on its points, steps at a repeated one, and lets NaN through") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-infinity, 0, 0.5, 1, 2, 3, infinity, notANumber}));
  const SDVariable y = interpolate(x, doubles({0, 1, 1, 2, 3}), doubles({0, 2, 7, 7, infinity}));
  CHECK(gives(y, doubles({0, 0, 1, 7, 7, infinity, infinity, notANumber})));
  CHECK(gives(grad(y, x)[Slice{0, 4}], doubles({0, 2, 2, 0})));
}

TEST_CASE("a sequence's length must lie within its steps") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {1, -1});
  const Arrays feeds = {{"x", doubles({1, 3}, {1, 2, 3})}};
  CHECK(gives(sequenceMask(NDArray::of({1}, {2}), x, 1), NDArray::of({1, 3}, {true, true, false}), 0, feeds));
  CHECK(refuses([&] { sequenceMask(sd.constant(NDArray::of({1}, {4})), 3).eval(); },
                "from 0 to the number of steps"));
  CHECK(refuses([&] { reverseSequence(x, NDArray::of({1}, {-1}), 1, 0).eval(feeds); },
                "from 0 to the number of steps"));
  CHECK(refuses([&] { reverseSequence(x, NDArray::of({2}, {1, 1}), 1, 0); }, "lengths"));
}

TEST_CASE("interpolate is right beside infinite and huge points") {
  const auto at = [](double x, const NDArray& xs, const NDArray& ys) {
    return compute([](auto& a, auto& b, auto& c) { return interpolate(a, b, c); }, NDArray::scalar(x), xs, ys)
        .toDouble();
  };
  CHECK(at(0.5, doubles({0, 1}), doubles({-infinity, 0})) == -infinity);
  CHECK(at(0.5, doubles({0, 1}), doubles({infinity, infinity})) == infinity);
  CHECK(at(-1, doubles({-infinity, 0, 1, infinity}), doubles({5, 5, 7, 7})) == 5);
  CHECK(at(0, doubles({-1.5e308, 1.5e308}), doubles({0, 1})) == 0.5);
  CHECK(at(0.5, doubles({0, 1}), doubles({-1.5e308, 1.5e308})) == 0);
}
