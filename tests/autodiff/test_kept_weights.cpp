// Weights that a plan does not write are packed once, and again after each way of changing them.

#include <algorithm>
#include <future>

#include "support/files.hpp"
#include "support/peak_memory.hpp"
#include "support/support.hpp"

namespace {

std::ptrdiff_t countOf(const Plan& plan, const std::string& opName) {
  const std::vector<PlanStep> steps = plan.describe().steps;
  return std::ranges::count_if(
      steps, [&](const PlanStep& step) { return std::ranges::count(step.opNames, opName) != 0; });
}

/// A convolution whose filter is stored as PyTorch's is, and a dense layer whose weights are scaled.
struct Network {
  SameDiff sd;
  SDVariable filter = sd.var("filter", NDArray::normal({8, 4, 3, 3}, 0.2, 1));
  SDVariable weights = sd.var("weights", NDArray::normal({128, 70}, 0.1, 2));
  SDVariable gain = sd.state("gain", NDArray::ones({70}));
  SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 6, 6, 4});
  SDVariable y = matmul(reshape(conv2d(x, permute(filter, {2, 3, 1, 0})), {-1, 128}), weights* gain);
  SDVariable loss = mean(square(y - 1));
  Arrays feeds = {{"x", NDArray::normal({5, 6, 6, 4}, 1, 3)}};
};

}  // namespace

TEST_CASE("a plan sees each change of the weights that it has packed") {
  Network net;
  Plan plan = net.sd.compile({.feeds = net.feeds, .outputs = {net.y}});
  CHECK(countOf(plan, "keep") == 2);
  CHECK(countOf(plan, "permute") + countOf(plan, "multiply") == 0);
  CHECK(countOf(net.sd.compile({.feeds = net.feeds, .outputs = {net.y}, .passes = {.hoist = false}}),
                "keep") == 0);

  NDArray last;
  const auto isCurrent = [&] {
    plan.run();
    const NDArray expected = evaluateReference({net.y}, net.feeds).front();
    const bool hasMoved = !equal(expected, std::exchange(last, expected));
    return hasMoved && roughly(plan.output(0), expected) && roughly(net.y.eval(net.feeds), expected);
  };
  CHECK(isCurrent());
  const Arrays first = getWeights(net.sd);
  net.filter.setArray(NDArray::normal({8, 4, 3, 3}, 0.2, 4));
  CHECK(isCurrent());
  net.sd.compile({.updates = {{net.gain, net.gain * 2}}}).clone().run();
  CHECK(isCurrent());
  net.sd.compile({.feeds = net.feeds, .updates = minimize(net.loss, Adam{0.1})}).run();
  CHECK(isCurrent());
  const Folder folder;
  saveArrays(getWeights(net.sd), folder / "weights.safetensors");
  setWeights(net.sd, first);
  CHECK(isCurrent());
  loadWeights(net.sd, folder / "weights.safetensors");
  CHECK(isCurrent());
  setWeights(net.sd, first);
  CHECK(isCurrent());
  const double before = net.loss.eval(net.feeds).toDouble();
  fitLbfgs(net.loss, net.feeds, {.maxIterations = 20});
  CHECK(net.loss.eval(net.feeds).toDouble() < before / 100);
  CHECK(isCurrent());
  fit(net.sd, net.feeds, {.loss = net.loss, .updater = Adam{0.1}, .epochs = 2, .listeners = {}});
  CHECK(isCurrent());
}

TEST_CASE("a training plan keeps the weights that it does not train") {
  Network net;
  const auto step = [&](const SDVariables& trained) {
    return net.sd.compile(
        {.feeds = net.feeds, .updates = minimize(net.loss, Sgd{0.01}, {.variables = trained})});
  };
  CHECK(countOf(step({net.filter, net.weights}), "keep") == 0);
  CHECK(countOf(step({net.filter}), "keep") == 2);  // the dense layer's, each way round
}

TEST_CASE("plans of many shapes share one packed copy, unless the weights follow the shape") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::normal({1024, 1024}, 1, 0));
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 1024});
  const SDVariable y = matmul(x, w);
  std::vector<Plan> plans;
  const std::int64_t rise = riseOfMemoryIn([&] {
    for (std::int64_t rows = 2; rows < 22; ++rows)
      plans.emplace_back(sd.compile({.feeds = {{"x", NDArray::ones({rows, 1024})}}, .outputs = {y}})).run();
  });
  CHECK(rise < 24 << 20);  // a copy for each would take 80 MB

  const SDVariable scaled =
      matmul(x, w * cast(gather(shapeOf(x), sd.constant(NDArray::scalar(0))), DataType::Float32));
  for (const std::int64_t rows : {2, 3, 2}) {
    const Arrays feeds = {{"x", NDArray::normal({rows, 1024}, 1, 1)}};
    CHECK(roughly(scaled.eval(feeds), evaluateReference({scaled}, feeds).front()));
  }
}

TEST_CASE("clones that find the weights changed at once all give the new results") {
  Network net;
  const Plan plan = net.sd.compile({.feeds = net.feeds, .outputs = {net.y}});
  for (int round = 0; round < 20; ++round) {
    net.weights.setArray(NDArray::normal({128, 70}, 0.1, round));
    std::array<std::future<NDArray>, 3> results;
    for (auto& result : results) {
      result = std::async(std::launch::async, [own = plan.clone()]() mutable {
        own.run();
        return own.output(0);
      });
    }
    const NDArray expected = evaluateReference({net.y}, net.feeds).front();
    for (auto& result : results) CHECK(roughly(result.get(), expected));
  }
}
