// How the steps of networks are joined: layouts, epilogues, and rows that go through many steps.

#include <algorithm>

#include "support/support.hpp"

namespace {

using Names = std::vector<std::string>;

SDVariable drawn(SameDiff& sd, const Shape& shape, double stddev = 1) {
  const std::size_t count = sd.variables().size();
  return sd.var("drawn" + std::to_string(count), NDArray::normal(shape, stddev, count));
}

/// Holds the plan to the reference evaluator and to itself on other numbers of threads, and returns its
/// steps.
std::vector<PlanStep> checkedSteps(SameDiff& sd, const SDVariables& outputs, bool training = false) {
  const std::vector<NDArray> expected = evaluateReference(outputs, {}, {.training = training});
  const Arrays weights = getWeights(sd);
  std::optional<Plan> first;
  for (const int threads : {1, 3, 40}) {
    const ThreadCount count(threads);
    Plan plan = sd.compile({.outputs = outputs, .training = training});
    plan.run();
    setWeights(sd, weights);  // running statistics
    for (int i = 0; i < std::ssize(outputs); ++i) {
      CAPTURE(threads, i);
      CHECK((first ? sameBits(plan.output(i), first->output(i)) : roughly(plan.output(i), expected[i])));
    }
    if (!first) first = std::move(plan);
  }
  return first ? first->describe().steps : std::vector<PlanStep>();
}

SDVariables withGradients(const SDVariable& loss) {
  SDVariables outputs = gradients(loss, loss.sameDiff().variables(VariableType::Variable));
  outputs.push_back(loss);
  return outputs;
}

std::ptrdiff_t countOf(const std::vector<PlanStep>& steps, const Names& ops) {
  return std::ranges::count_if(steps, [&](const PlanStep& step) {
    return std::ranges::all_of(
        ops, [&](const std::string& name) { return std::ranges::count(step.opNames, name) != 0; });
  });
}

}  // namespace

TEST_CASE("an NCHW network transposes its images only as they come in") {
  const bool training = GENERATE(false, true);
  constexpr DataFormat nchw = DataFormat::NCHW;
  SameDiff sd;
  const auto convolve = [&](const SDVariable& x, std::int64_t side, std::int64_t channels) {
    return conv2d(x, drawn(sd, {side, side, x.shape()[1], channels}, 0.2),
                  {.padding = Padding::Same, .dataFormat = nchw});
  };
  SDVariable x = sd.state("x", NDArray::normal({3, 2, 12, 10}, 1, 0));
  x = tanh(layers::batchNorm(convolve(x, 3, 6), "norm", {.dataFormat = nchw}));
  x = x + biasAdd(convolve(x, 1, 6), drawn(sd, {6}), {nchw});
  x = concat({x, convolve(x, 3, 5)}, 1);
  x = x * sigmoid(mean(x, {2, 3}, {.keepDims = true}));
  const SDVariables halves = split(maxPool2d(x, {2}, {.dataFormat = nchw}), {4, 7}, 1);
  const SDVariable loss = mean(square(mean(convolve(halves[0], 3, 4) * convolve(halves[1], 1, 4), {2, 3})));

  const std::vector<PlanStep> steps =
      checkedSteps(sd, training ? withGradients(loss) : SDVariables{loss}, training);
  const auto transposes = [](const PlanStep& step) { return step.opNames == Names{"permute"}; };
  CHECK(std::ranges::count_if(steps, transposes) == 1);
  if (!training) CHECK(countOf(steps, {"conv2d", "subtract", "multiply", "add", "tanh"}) == 1);
}

TEST_CASE("convolutions and the gradient of a pool finish each strip as they make it") {
  const auto [side, channels, groups] =
      GENERATE(std::array{30, 5, 1}, std::array{6, 128, 1}, std::array{26, 16, 16});
  SameDiff sd;
  const auto layer = [&, wide = channels, parts = groups](const SDVariable& x) {
    const SDVariable filter = drawn(sd, {3, 3, wide / parts, wide}, 0.05);
    return tanh(
        biasAdd(conv2d(x, filter, {.padding = Padding::Same, .groups = parts}), drawn(sd, {wide}, 0.1)));
  };
  const SDVariable x = sd.state("x", NDArray::normal({8, side, side, channels}, 1, 0));
  const SDVariable y = layer(layer(x));
  CHECK(countOf(checkedSteps(sd, {y}), {"conv2d", "biasadd", "tanh"}) == 2);
  const SDVariable loss = mean(square(maxPool2d(relu(x * drawn(sd, {channels})), {2})));
  CHECK(countOf(checkedSteps(sd, {grad(loss, sd.variables(VariableType::Variable).back())}),
                {"max_pool_gradient", "where"}) == 1);
  checkedSteps(sd, withGradients(mean(square(y))));
}

TEST_CASE("cells that no tap reaches are written too") {
  SameDiff sd;
  const SDVariable y = convTranspose2d(drawn(sd, {1, 4, 4, 32}), drawn(sd, {3, 3, 4, 32}),
                                       {.strides = {2}, .dilations = {2}, .padding = Padding::Same});
  Plan plan = sd.compile({.outputs = {y}});
  NDArray output = plan.output(0);
  std::ranges::fill(output.values<float>(), 7);
  plan.run();
  CHECK(std::ranges::count(output.values<float>(), 0) == 8 * 8 * 4 * 3 / 4);
}

TEST_CASE("a product that is cut by columns takes an epilogue that needs no whole rows") {
  SameDiff sd;
  const SDVariable product =
      matmul(drawn(sd, {GENERATE(1, 9), 300}), drawn(sd, {300, GENERATE(576, 5120)}, 0.05));
  const SDVariable y = tanh(product + drawn(sd, {product.shape()[1]})) * drawn(sd, {product.shape()[0], 1});
  CHECK(countOf(checkedSteps(sd, {y}), {"matmul", "add", "tanh", "multiply"}) == 1);
  CHECK(countOf(checkedSteps(sd, {y, product}), {"matmul", "tanh"}) == 1);
  checkedSteps(sd, {softmax(product)});
  checkedSteps(sd, {sum(y)});
}

TEST_CASE("an updater runs on each strip of a large gradient, once no step can fail") {
  const auto trained = [](bool epilogues) {
    SameDiff sd;
    const SDVariable first = drawn(sd, {300, 200}, 0.1);
    const SDVariable second = drawn(sd, {200, 100}, 0.1);
    const SDVariable x = sd.placeHolder("x", DataType::Float32, {8, 300});
    const SDVariable labels = sd.placeHolder("labels", DataType::Int64, {8});
    const SDVariable loss = sparseSoftmaxCrossEntropy(matmul(tanh(matmul(x, first)), second), labels);
    Plan plan = sd.compile(
        {.feeds = {{"x", NDArray::normal({8, 300}, 1, 9)}, {"labels", randomIntegers({8}, 100, 1)}},
         .updates = minimize(loss, Sgd{0.1}),
         .passes = {.epilogues = epilogues}});
    CHECK(countOf(plan.describe().steps, {"matmul", "subtract"}) >= (epilogues ? 2 : 0));
    CHECK(countOf(plan.describe().steps, {"copy"}) == 0);
    for (int step = 0; step < 3; ++step) plan.run();
    const NDArray before = first.getArr();
    plan.bind("labels", NDArray::range(95, 103, 1, DataType::Int64));
    CHECK(refuses([&] { plan.run(); }, "100"));
    CHECK(equal(first.getArr(), before));
    return evaluate({first, second});
  };
  const std::vector<NDArray> apart = trained(false);
  const std::vector<NDArray> joined = trained(true);
  for (std::size_t i = 0; i < apart.size(); ++i) CHECK(roughly(joined[i], apart[i]));
}

TEST_CASE("each part of a batch goes through a run of short steps by itself") {
  const std::int64_t rows = GENERATE(256, 1024, 255);
  SameDiff sd;
  const SDVariable x = drawn(sd, {rows, 3});
  SDVariable y = x;
  for (int i = 0; i < 4; ++i) y = tanh(matmul(y, drawn(sd, {y.shape()[1], 32}, 0.3)) + drawn(sd, {32}));
  const auto hasParts = [](const PlanStep& step) { return !step.bodies.empty(); };
  const std::vector<PlanStep> steps =
      checkedSteps(sd, withGradients(mean(square(y)) + mean(square(grad(y, x)))));
  CHECK(std::ranges::count_if(steps, hasParts) >= (rows % 2 == 0 ? 1 : 0));
  CHECK((rows % 2 != 0 || countOf(steps, {"tanh"}) == 0));

  // Steps that mix the rows come between runs.
  const SDVariable centred = y - mean(y, 0) + reverse(y, {0}) + stridedSlice(y, 0, {0, 1});
  checkedSteps(sd, withGradients(mean(square(
                       matmul(tanh(matmul(centred, drawn(sd, {32, 32}, 0.2))), drawn(sd, {32, 16}))))));
}

TEST_CASE("each part of a batch goes through a scan by itself, if the rows are independent") {
  const std::int64_t rows = GENERATE(16, 128);
  SameDiff sd;
  const SDVariable x = drawn(sd, {7, rows, 5});
  const RecurrentWeights weights{drawn(sd, {5, 256}, 0.3), drawn(sd, {64, 256}, 0.1), drawn(sd, {256})};
  const Recurrence recurrence =
      lstm(x, weights, {.initialHidden = drawn(sd, {rows, 64}), .reverse = GENERATE(false, true)});
  const SDVariable loss = mean(square(recurrence.outputs)) + mean(recurrence.cell);
  for (const PlanStep& step : checkedSteps(sd, withGradients(loss))) {
    if (step.opNames == Names{"scan"}) CHECK(step.bodies.at(0).steps.back().type.shape[0] < rows);
  }

  const SDVariable w = drawn(sd, {64, 64}, 0.1);
  for (const auto mix : {+[](const SDVariable& h) { return h - mean(h, 0); },
                         +[](const SDVariable& h) { return reverse(h, {0}); }}) {
    const auto step = [&](const SDVariables& h, const SDVariables&) {
      return Scanned{{tanh(matmul(mix(h[0]), w))}};
    };
    const SDVariable last = scan({drawn(sd, {rows, 64})}, {}, step, {.length = 30}).carry[0];
    checkedSteps(sd, {last, grad(square(last), w)});
  }

  // A carry that stays as it is lies in its output all along.
  const SDVariables start = {drawn(sd, {rows, 64}), drawn(sd, {rows, 64})};
  const auto step = [&](const SDVariables& h, const SDVariables&) {
    return Scanned{{tanh(matmul(h[0], w) + h[1]), h[1]}};
  };
  const SDVariables last = scan(start, {}, step, {.length = 30}).carry;
  checkedSteps(sd, last);
  checkedSteps(sd, gradients(sum(last[0] * last[1]), start));
}
