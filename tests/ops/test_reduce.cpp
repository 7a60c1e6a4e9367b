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
  CHECK(op.getAxes() == Axes{-1});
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
    const std::vector<double> exact(outputs, static_cast<double>(2 * count / outputs) * term);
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
