#include <algorithm>
#include <cmath>

#include "support/support.hpp"

TEST_CASE("sum takes its axes in any form") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 3}, {1, 2, 3, 4, 5, 6}));
  const SDVariable last = sd.constant(NDArray::scalar(-1));
  CHECK(gives(sum(x), NDArray::scalar(21.0)));
  CHECK(gives(sum(x, {}), x.getArr()));
  CHECK(gives(reduceSum(x, {0}), doubles({5, 7, 9})));
  CHECK(gives(sum(x, last, {.keepDims = true}), doubles({2, 1}, {6, 15})));
  CHECK(gives(mean(x, std::vector{1}), doubles({2, 5})));

  const auto& op = sd.addOp<ReduceSum>(x, last);
  CHECK(op.opName() == "reduce_sum");
  CHECK(op.opType() == OpType::ReduceSame);
  CHECK(op.opNum() == 0);
  CHECK(std::ranges::equal(op.getAxes(), std::vector{-1}));
  CHECK(mean(x).creator()->opType() == OpType::ReduceFloat);

  CHECK(refuses([&] { sum(x, {1, -1}); }, R"(sum: "x" has shape [2, 3]: axis 1 is repeated in {1, -1})"));
  CHECK(refuses([&] { sum(x, -3); }, "axis -3 is out of range"));
  CHECK(refuses([&] { sum(x, -last); }, "must be a constant"));
  CHECK(refuses([&] { sum(x, sd.constant(NDArray::scalar(1LL << 32))); }, "out of range"));
  CHECK(refuses([&] { sum(x > 0); }, "use cast"));
  CHECK(refuses([&] { mean(last); }, "use cast"));
}

TEST_CASE("a sum of nothing is 0, and its mean NaN") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 2}, {}));
  CHECK(gives(sum(x, 0), doubles({0, 0})));
  CHECK(gives(mean(x, 0), doubles({notANumber, notANumber})));
}

TEST_CASE("Float32 sums stay accurate at any length, along any axis") {
  constexpr std::int64_t count = 17825792;  // a running Float32 sum of ones stops at 16,777,216
  const float term = GENERATE(1.0F, 0.1F);
  NDArray terms = NDArray::zeros({2 * count});
  std::ranges::fill(terms.values<float>(), term);
  const auto check = [&](const Shape& shape, const Axes& axes) {
    SameDiff sd;
    const SDVariable total = sum(sd.placeHolder("x", DataType::Float32, shape), axes);
    const std::int64_t outputs = total.shape().elementCount();
    const std::vector<double> exact(outputs, 2.0 * count / static_cast<double>(outputs) * term);
    CAPTURE(term, shape);
    CHECK(gives(total, doubles(total.shape(), exact).castTo(DataType::Float32), term == 1 ? 0 : 1e-5,
                {{"x", terms.reshape(shape)}}));
  };
  check({count, 2}, 0);
  check({2, count}, 1);
  check({count / 64, 2, 64}, {0, 2});
  check({count / 1024, 2048}, 0);
}

TEST_CASE("argmax gives the first largest, or the first NaN") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 3}, {1, 7, 7, 2, notANumber, notANumber}));
  CHECK(gives(argmax(x, 1), NDArray::of<std::int64_t>({2}, {1, 1})));
  CHECK(gives(argmax(x, 0, {.keepDims = true}), NDArray::of<std::int64_t>({1, 3}, {1, 1, 1})));
  CHECK(gives(argmax(x), NDArray::scalar<std::int64_t>(4)));
  CHECK(refuses([&] { argmax(sd.constant(NDArray()), 0); }, "empty axis"));
}

TEST_CASE("a reduction over nothing gives its identity, and NaN goes through from any lane") {
  SameDiff sd;
  const SDVariable none = sd.var("none", doubles({}));
  CHECK(gives(max(none), NDArray::scalar(-infinity)));
  CHECK(gives(min(cast(none, DataType::UInt8)), NDArray::scalar<std::uint8_t>(255)));
  CHECK(gives(prod(none), NDArray::scalar(1.0)));
  CHECK(gives(logSumExp(none), NDArray::scalar(-infinity)));
  CHECK(gives(reduceAll(none > 0), NDArray::scalar(true)));
  CHECK(gives(reduceAny(none > 0), NDArray::scalar(false)));

  const SDVariable spoiled = where(sd.var("eye", NDArray::eye(37, 37, DataType::Bool)), notANumber,
                                   sd.constant(NDArray::scalar(1.0)));
  for (const SDVariable& y : {max(spoiled, 0), max(spoiled, 1), min(spoiled, 0), min(spoiled, 1)}) {
    CHECK(gives(y, doubles(std::vector(37, notANumber))));
  }
}

TEST_CASE("reductions have their stated slopes at ties and at zeros") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 3, 0, 3}));
  CHECK(gives(grad(max(x), x), doubles({0, 0.5, 0, 0.5})));
  CHECK(gives(grad(norm2(0 * x), x), doubles({0, 0, 0, 0})));
  CHECK(gives(grad(standardDeviation(minimum(x, 0)), x), doubles({0, 0, 0, 0})));
  CHECK(gives(hessian(prod(x), x), doubles({4, 4}, {0, 0, 9, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0})));
  CHECK(gives(grad(cumprod(x, 0), x), doubles({4, 0, 0, 0})));  // of a + a b + a b c + a b c d
  CHECK(
      gives(hessian(cumprod(x, 0), x), doubles({4, 4}, {0, 1, 12, 0, 1, 0, 0, 0, 12, 0, 0, 0, 0, 0, 0, 0})));
}

TEST_CASE("logSumExp accepts -inf, and variance centres first") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({3, 2}, {-infinity, -infinity, -infinity, 1000, infinity, 0}));
  CHECK(gives(logSumExp(x, 1), doubles({-infinity, 1000, infinity})));
  CHECK(equal(grad(logSumExp(x, 1), x).eval().rows(0, 2), doubles({2, 2}, {0, 0, 0, 1})));

  const SDVariable large = sd.var("large", NDArray::of<float>({2}, {1e7F + 1, 1e7F + 3}));
  CHECK(gives(variance(large), NDArray::scalar(1.0F)));
  CHECK(gives(variance(large, 0, {.correction = 1}), NDArray::scalar(2.0F)));
  CHECK(
      gives(norm2(sd.var("huge", NDArray::of<float>({2}, {0x3p100F, 0x4p100F}))), NDArray::scalar(0x5p100F)));
}

TEST_CASE("running sums can leave out their own element and run backwards") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 3, 4}));
  CHECK(gives(cumsum(x, 0, {.exclusive = true}), doubles({0, 2, 5})));
  CHECK(gives(cumprod(x, 0, {.exclusive = true, .reverse = true}), doubles({12, 4, 1})));
}

TEST_CASE("sorting keeps equal elements in order, with NaN as the largest") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, notANumber, 1, 2}));
  CHECK(gives(argsort(x), NDArray::of<std::int64_t>({4}, {2, 0, 3, 1})));
  CHECK(gives(sort(x, 0, {.descending = true}), doubles({notANumber, 2, 2, 1})));
  CHECK(gives(topK(x, 3).indices, NDArray::of<std::int64_t>({3}, {1, 0, 3})));
  CHECK(refuses([&] { topK(x, 5); }, "k cannot be 5"));
}

TEST_CASE("norm2 neither overflows nor underflows, and a segment of -inf keeps its gradient") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 2}, {0x3p-900, 0x4p-900, 0x3p900, 0x4p900}));
  CHECK(gives(norm2(x, 1), doubles({0x5p-900, 0x5p900})));
  CHECK(gives(grad(norm2(x, 1), x), doubles({2, 2}, {0.6, 0.8, 0.6, 0.8})));

  const SDVariable lowest = sd.var("lowest", doubles({-infinity}));
  CHECK(gives(grad(segmentMax(lowest, sd.constant(NDArray::of<int>({1}, {0})), 1), lowest), doubles({1})));
}

TEST_CASE("a variance and a standard deviation are right wherever their type holds them") {
  const auto [type, size] =
      GENERATE(std::pair(DataType::Float32, 1e20), std::pair(DataType::Float32, 1e38),
               std::pair(DataType::Float32, 1e-30), std::pair(DataType::Float64, 1e200),
               std::pair(DataType::Float64, 5e307), std::pair(DataType::Float64, 1e-200));
  CAPTURE(type, size);
  const double rounding = type == DataType::Float32 ? 4e-7 : 1e-15;
  SameDiff sd;
  const auto typed = [&, type = type](const NDArray& array) { return cast(sd.constant(array), type).eval(); };
  const SDVariable x = sd.var("x", typed(doubles({size, 3 * size})));
  CHECK(gives(standardDeviation(x), typed(NDArray::scalar(size)), rounding));
  CHECK(gives(standardDeviation(makeComplex(0 * x, x)), typed(NDArray::scalar(size)), rounding));
  CHECK(gives(grad(standardDeviation(x), x), typed(doubles({-0.5, 0.5})), rounding));

  const SDVariable same = sd.var("same", typed(doubles(std::vector(100, 1.2345678 * size))));
  CHECK(gives(variance(same), NDArray::zeros({}, type)));
  CHECK(gives(standardDeviation(same), NDArray::zeros({}, type)));

  // Its first square is out of range, and the mean of the squares is not.
  const double far = type == DataType::Float32 ? 0x1p65 : 0x1p513;
  std::vector<double> values(16);
  values[0] = far;
  values[1] = -far;
  const SDVariable wide = sd.var("wide", typed(doubles(values)));
  CHECK(gives(variance(wide), typed(NDArray::scalar(far / 8 * far))));
  CHECK(gives(grad(variance(wide), wide), (wide / 8).eval()));
}

TEST_CASE("max and min find an extreme or a NaN at any place of a long run, and ties share its gradient") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  constexpr std::int64_t n = 77;
  SameDiff sd;
  const SDVariable ones = sd.constant(NDArray::ones({n}, type));
  const SDVariable isMarked = diag(ones) > 0;
  const SDVariable marked = cast(isMarked, type);
  const SDVariable spoilt = where(isMarked, notANumber, marked);
  for (const int axis : {0, 1}) {
    CHECK(gives(max(marked, axis), ones.getArr()));
    CHECK(gives(-min(-marked, axis), ones.getArr()));
    CHECK(gives(max(spoilt, axis) + min(marked, axis), (ones * notANumber).eval()));
    CHECK(gives(min(spoilt, axis), (ones * notANumber).eval()));
    CHECK(gives(grad(min(marked, axis), marked), ((1 - marked) / (n - 1)).eval()));
    CHECK(gives(grad(max(spoilt, axis), spoilt), marked.eval()));
  }
}

TEST_CASE("topK of long lines is the start of their stable sort") {
  const std::int64_t k = GENERATE(1, 50, 700);
  const int axis = GENERATE(0, 1);
  SameDiff sd;
  // Lines with many ties, a rising one, and lines with a few NaN and with mostly NaN.
  const SDVariable ties = cast(sd.var("ties", randomIntegers({5000}, 300, 1)), DataType::Float32);
  const SDVariable lines = stackAlong(
      {ties, cumsum(ties, 0), where(ties == 7, notANumber, ties), where(ties > 9, notANumber, ties)});
  const NDArray found = topK(axis == 1 ? lines : transpose(lines), k, axis).indices.eval();
  const std::vector<float> values = lines.eval().toVector<float>();
  for (std::int64_t line = 0; line < 4; ++line) {
    std::vector<std::int64_t> order = NDArray::range(0, 5000, 1, DataType::Int64).toVector<std::int64_t>();
    std::ranges::sort(order, std::greater(), [&](std::int64_t i) {
      return std::pair(std::isnan(values[line * 5000 + i]) ? infinity : values[line * 5000 + i], -i);
    });
    const auto isFound = [&](std::int64_t i) {
      return found.values<std::int64_t>()[axis == 1 ? line * k + i : i * 4 + line] == order[i];
    };
    CHECK(std::ranges::all_of(
        NDArray::range(0, static_cast<double>(k), 1, DataType::Int64).toVector<std::int64_t>(), isFound));
  }
}

TEST_CASE("running sums of many lines are those of each line") {
  const Shape shape = GENERATE(Shape{37, 900, 1}, Shape{7, 500, 3}, Shape{3, 90, 300}, Shape{1, 200, 8});
  const bool reverse = GENERATE(false, true);
  SameDiff sd;
  const NDArray x = randomIntegers(shape, 100, 1);
  std::vector<std::int64_t> expected = x.toVector<std::int64_t>();
  for (std::int64_t n = 0; n < x.elementCount(); ++n) {
    const std::int64_t i = reverse ? x.elementCount() - 1 - n : n;
    if (n / shape[2] % shape[1] != 0) expected[i] += expected[reverse ? i + shape[2] : i - shape[2]];
  }
  for (const DataType type : {DataType::Int64, DataType::Float32})
    CHECK(equal(cumsum(sd.constant(x.castTo(type)), 1, {.reverse = reverse}).eval(),
                NDArray::of(shape, expected).castTo(type)));
}
