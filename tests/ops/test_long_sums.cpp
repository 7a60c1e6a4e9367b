// Single-precision sums of many terms, outside `sum` itself. Every term is 0.1, whose roundings do not
// cancel.

#include <array>
#include <numeric>

#include "support/support.hpp"

namespace {

constexpr std::int64_t many = 10'000'000;
constexpr double tolerance = 1e-5;

NDArray all(const Shape& shape, double value, DataType type = DataType::Float32) {
  SameDiff sd;
  return (sd.constant(NDArray::ones(shape, type)) * value).eval();
}

}  // namespace

TEST_CASE("a segment, or the gradient of one gathered row, takes any number of terms") {
  SameDiff sd;
  const SDVariable terms = sd.var("terms", all({many}, 0.1));
  const SDVariable ids = sd.state("ids", NDArray::zeros({many}, DataType::Int32));
  CHECK(gives(segmentMean(terms, ids, 1), all({1}, 0.1), tolerance));
  const SDVariable x = sd.var("x", all({1}, 1));
  for (const SDVariable& y : {gather(x, ids), gatherElements(x, ids), gatherNd(x, expandDims(ids, 1))})
    CHECK(near(vjp(y, x, terms).eval(), all({1}, 0.1 * many), tolerance));
  CHECK(near(segmentSum(cast(terms, DataType::Complex64), ids, 1).eval(),
             all({1}, 0.1 * many, DataType::Complex64), tolerance));
}

TEST_CASE("rows with few updates and with many are added up side by side") {
  SameDiff sd;
  std::vector<int> ids;
  const std::vector<int> counts = {1000, 0, 63, 64, 65, 1, 128};
  for (int round = 0; round < 1000; ++round) {
    for (int row = 0; row < std::ssize(counts); ++row) {
      if (round < counts[row]) ids.push_back(row);
    }
  }
  const SDVariable start = sd.var("start", NDArray::range(0, 42, 1, DataType::Float32).reshape({2, 7, 3}));
  const SDVariable steps = sd.constant(NDArray::range(1, 7, 1, DataType::Float32).reshape({2, 1, 3}));
  const SDVariable hits = cast(sd.constant(NDArray::of({7, 1}, counts)), DataType::Float32);
  CHECK(gives(
      scatterAdd(start, sd.constant(NDArray::of({ids.size()}, ids)), tile(steps, {1, std::ssize(ids), 1}), 1),
      (start + hits * steps).eval()));
}

TEST_CASE("a product takes any depth") {
  const DataType type = GENERATE(DataType::Float32, DataType::Complex64);
  constexpr std::int64_t depth = 2'000'000;
  for (const auto& [batch, rows, columns] :
       {std::array{1, 1, 1}, {1, 1, 3}, {1, 2, 2}, {2, 2, 1}, {2, 2, 2}}) {
    CAPTURE(type, batch, rows, columns);
    SameDiff sd;
    std::vector<double> factors(batch);
    std::iota(factors.begin(), factors.end(), 1);
    const SDVariable factor = cast(sd.constant(doubles({batch, 1, 1}, factors)), type);
    const SDVariable y = matmul(sd.var("a", all({batch, rows, depth}, 0.1, type)),
                                factor * sd.var("b", all({depth, columns}, 1, type)));
    CHECK(gives(y, (factor * sd.constant(all({rows, columns}, 0.1 * depth, type))).eval(), tolerance));
  }
}

TEST_CASE("a sparse product takes rows of any length") {
  const DataType type = GENERATE(DataType::Float32, DataType::Complex64);
  constexpr std::int64_t count = 1'000'000;
  SameDiff sd;
  const SDVariable indices = sd.constant(NDArray::zeros({count, 2}, DataType::Int32));
  const SDVariable values = sd.var("values", all({count}, 0.1, type));
  const SDVariable b = sd.var("b", all({1, 3}, 1, type));
  const SDVariable y = sparseTensorDenseMatMul(indices, values, {1, 1}, b);
  CHECK(gives(y, all({1, 3}, 0.1 * count, type), tolerance));
  CHECK(gives(grad(y, b), all({1, 3}, 0.1 * count, type), tolerance));

  const SDVariable one = sd.var("one", all({1}, 1, type));
  const SDVariable wide = sparseTensorDenseMatMul(sd.constant(NDArray::zeros({1, 2}, DataType::Int32)), one,
                                                  {1, 1}, reshape(values, {1, count}));
  CHECK(gives(grad(wide, one), all({1}, 0.1 * count, type), tolerance));
}

TEST_CASE("a filter's gradient takes any number of pixels") {
  SameDiff sd;
  const SDVariable filter = sd.var("filter", all({1, 1, 1, 1}, 1));
  const SDVariable y = conv2d(sd.var("x", all({1000, 100, 100, 1}, 0.1)), filter);
  CHECK(near(grad(y, filter).eval(), all({1, 1, 1, 1}, 0.1 * many), tolerance));
}

TEST_CASE("long and short sparse rows are multiplied side by side") {
  const std::vector<int> counts = {3, 500, 129, 0, 128, 200};
  std::vector<int> places;
  for (int row = 0; row < std::ssize(counts); ++row) {
    for (int entry = 0; entry < counts[row]; ++entry) places.insert(places.end(), {row, 0});
  }
  const std::int64_t count = std::ssize(places) / 2;
  SameDiff sd;
  const SDVariable b = sd.var("b", NDArray::range(0, 150).reshape({1, 150}));
  CHECK(gives(sparseTensorDenseMatMul(sd.constant(NDArray::of({count, 2}, places)),
                                      sd.constant(all({count}, 1)), {6, 1}, b),
              (cast(sd.constant(NDArray::of({6, 1}, counts)), DataType::Float32) * b).eval()));
}

TEST_CASE("a convolution and its transpose take any number of taps and channels") {
  SameDiff sd;
  const SDVariable x = sd.var("x", all({1, 10, 10, many / 100}, 0.1));
  CHECK(gives(conv2d(x, sd.var("filter", all({10, 10, many / 100, 1}, 1))), all({1, 1, 1, 1}, 0.1 * many),
              tolerance));
  CHECK(gives(convTranspose2d(reshape(x, {1, 1, 1, many}), sd.var("back", all({1, 1, 1, many}, 1))),
              all({1, 1, 1, 1}, 0.1 * many), tolerance));
}

TEST_CASE("a cell's gradient takes any number of the windows of a pool") {
  constexpr int window = 10'000;
  SameDiff sd;
  NDArray peak = NDArray::zeros({1, 2 * window - 1, 1});
  peak.values<float>()[window - 1] = 1;
  const SDVariable x = sd.var("x", peak);
  const auto middleOf = [&](const SDVariable& y) { return sum(grad(0.1 * y, x) * x); };
  CHECK(gives(middleOf(maxPool1d(x, window, {.strides = {1}})), all({}, 0.1 * window), tolerance));
  CHECK(gives(middleOf(avgPool1d(x, window, {.strides = {1}})), all({}, 0.1), tolerance));
}

TEST_CASE("the gradient of what a loop reads from outside takes any number of steps") {
  const DataType type = GENERATE(DataType::Float32, DataType::Complex64);
  constexpr std::int64_t steps = 1'000'000;
  SameDiff sd;
  const SDVariable w = sd.var("w", all({}, 1, type));
  const SDVariable terms = sd.placeHolder("terms", type, {-1});
  const auto step = [&](const SDVariables& state, const SDVariables& term) {
    return Scanned{{state[0] + w * term[0]}};
  };
  const SDVariable scanned = scan({zerosLike(w)}, {terms}, step).carry[0];
  const SDVariable looped = whileLoop(
      {zerosLike(w), sd.constant(NDArray::scalar(0))},
      [&](const SDVariables& state) { return state[1] < steps; },
      [&](const SDVariables& state) { return SDVariables{(state[0] + 0.1 * w), state[1] + 1}; },
      {.maxIterations = steps})[0];
  for (const SDVariable& y : {scanned, looped})
    CHECK(near(grad(y, w).eval({{"terms", all({steps}, 0.1, type)}}), all({}, 0.1 * steps, type), tolerance));
}
