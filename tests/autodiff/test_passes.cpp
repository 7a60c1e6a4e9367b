// What each of the planner's passes does to a plan. test_random_graphs.cpp holds them to the right values.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <pthread.h>

#include "support/support.hpp"

namespace {

using Names = std::vector<std::string>;

/// For each step, its ops joined by "+".
Names stepsOf(SameDiff& sd, const SDVariables& outputs, const Passes& passes = {}) {
  Names steps;
  for (const PlanStep& step : sd.compile({.outputs = outputs, .passes = passes}).describe().steps) {
    std::string& joined = steps.emplace_back();
    for (const std::string& name : step.opNames) joined += (joined.empty() ? "" : "+") + name;
  }
  return steps;
}

SDVariable drawn(SameDiff& sd, const std::string& name, const Shape& shape) {
  return sd.var(name, NDArray::normal(shape, 1, sd.variables().size()));
}

}  // namespace

TEST_CASE("each pass can be switched off") {
  SameDiff sd;
  const SDVariable x = drawn(sd, "x", {16, 16});
  const SDVariable folded = x * exp(sd.constant(NDArray::scalar(1.0F)));
  CHECK(stepsOf(sd, {folded}) == Names{"multiply"});
  CHECK(stepsOf(sd, {folded}, {.fold = false}) == Names{"exp", "multiply"});

  const SDVariable twice = sin(x * 2) + sin(x * 2);
  CHECK(stepsOf(sd, {twice}) == Names{"multiply+sin+add"});
  CHECK(stepsOf(sd, {twice}, {.merge = false}) == Names{"multiply+sin+multiply+sin+add"});
  CHECK(stepsOf(sd, {twice}, {.fuse = false}) == Names{"multiply", "sin", "add"});
  CHECK(sd.compile({.outputs = {twice}, .passes = {.fuse = false}}).describe().arenaBytes == 1024);
  CHECK(sd.compile({.outputs = {twice}, .passes = {.fuse = false, .inPlace = false}}).describe().arenaBytes ==
        2048);

  const SDVariable layer = relu(matmul(transpose(x), x));
  CHECK(stepsOf(sd, {layer}) == Names{"matmul+relu"});
  CHECK(stepsOf(sd, {layer}, {.simplify = false}) == Names{"permute", "matmul+relu"});
  CHECK(stepsOf(sd, {layer}, {.epilogues = false}) == Names{"matmul", "relu"});

  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{{matmul(carry[0], x)}};
  };
  const SDVariable power = scan({x}, {}, step, {.length = 3}).carry[0];
  CHECK(sd.compile({.outputs = {power}}).describe().arenaBytes >=
        sd.compile({.outputs = {power}, .passes = {.hoist = false}}).describe().arenaBytes +
            1024);  // x, packed
}

TEST_CASE("only nodes that are equal in every way are merged") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 2}, {1, 2, 3, 4}));
  CHECK(gives(reciprocal(x * 0.0) - reciprocal(x * -0.0),
              doubles({2, 2}, {infinity, infinity, infinity, infinity})));
  CHECK(gives(sum(x, 0) - sum(x, 1), doubles({1, -1})));
  CHECK(gives(sum(reshape(x, {1, 4}), 1) + sum(reshape(x, {2, 2}), 1), doubles({13, 17})));
  CHECK(sum(abs(randomNormal(x) - randomNormal(x))).eval().item<double>() > 0);
}

TEST_CASE("a chain of broadcasts and its gradients is one step, with no array in between") {
  const std::int64_t width = GENERATE(3, 7, 20, 1024);
  const std::int64_t rows = (1 << 19) / width;
  SameDiff sd;
  const SDVariables leaves = {drawn(sd, "x", {rows, width}), drawn(sd, "gain", {width}),
                              drawn(sd, "offset", {rows, 1})};
  const SDVariable value = sum(tanh(leaves[0] * leaves[1]) * sigmoid(leaves[0] - leaves[2]));
  SDVariables outputs = gradients(value, leaves);
  outputs.push_back(value);
  const PlanDescription description = sd.compile({.outputs = outputs}).describe();
  CHECK(description.steps.size() == 1);
  const auto outputBytes = static_cast<std::size_t>(4 * (rows * width + rows + width));
  CHECK(description.arenaBytes < outputBytes + outputBytes / 8);
}

TEST_CASE("a norm, a masked softmax and a cell's gates are a step each") {
  SameDiff sd;
  const SDVariable x = drawn(sd, "x", {40, 64});
  const SDVariable gain = drawn(sd, "gain", {64});
  CHECK(stepsOf(sd, {layerNorm(x, gain, gain)}).size() == 1);
  CHECK(stepsOf(sd, {softmax(where(x > 0, x, -infinity))}) == Names{"greater+where+softmax"});
  const SDVariables gates = split(x, {32, 32}, 1);
  CHECK(stepsOf(sd, {concat({sigmoid(gates[1]) * gates[0], tanh(gates[0]) * gates[1]}, 1)}).size() == 1);
}

TEST_CASE("batch norm in inference does not look at the batch's statistics") {
  SameDiff sd;
  const SDVariable y = batchNorm(drawn(sd, "x", {8, 4}), {}, {}, sd.state("mean", NDArray::zeros({4})),
                                 sd.state("variance", NDArray::ones({4})));
  CHECK(stepsOf(sd, {y}, {.native = false}) == Names{"add+rsqrt", "subtract+multiply"});
}

TEST_CASE("products read heads straight from one projection") {
  SameDiff sd;
  const SDVariables heads = unstack(permute(drawn(sd, "x", {2, 5, 3, 4, 16}), {2, 0, 3, 1, 4}));
  const SDVariable y = matmul(matmul(heads[0], permute(heads[1], {0, 1, 3, 2})), heads[2]);
  CHECK(stepsOf(sd, {y}) == Names{"matmul", "matmul"});
  CHECK(roughly(y.eval(), evaluateReference({y})[0]));
}

TEST_CASE("a backward pass computes cheap terms again in place of storing them") {
  SameDiff sd;
  const SDVariable x = drawn(sd, "x", {1024, 64});
  const SDVariable w = drawn(sd, "w", {64, 64});
  const SDVariable slope = grad(square(matmul(x * (1 + x * (2 + square(x))), w)), x);
  CHECK(sd.compile({.outputs = {slope}}).describe().arenaBytes <= std::size_t{2} * 4 * 1024 * 64);
  CHECK(roughly(slope.eval(), evaluateReference({slope})[0]));
}

TEST_CASE("fused Float32 sums keep their accuracy at any length") {
  constexpr std::int64_t count = 17825792;
  SameDiff sd;
  const SDVariable tenth = sd.var("tenth", NDArray::scalar(0.1F));
  for (const std::int64_t width : {1, 17, 4096}) {
    const SDVariable like =
        sd.placeHolder("like" + std::to_string(width), DataType::Float32, {count / width, width});
    const SDVariable terms = abs(broadcastTo(tenth, like));
    CAPTURE(width);
    CHECK(sum(sign(terms)).eval().item<float>() == count);
    for (const int axis : {0, 1}) {
      const double expected = 0.1 * static_cast<double>(like.shape()[axis]);
      CHECK(max(abs(sum(terms, axis) / expected - 1)).eval().item<float>() < 1e-5);
    }
  }
}

TEST_CASE("a training step writes its variables in place, and wastes little of its arena") {
  Classifier model(130, GENERATE(7, 64, 300));
  const PlanDescription description =
      model.sd.compile({.feeds = model.feeds, .updates = minimize(model.loss, Adam{})}).describe();
  CHECK(std::ranges::count(description.steps, Names{"copy"}, &PlanStep::opNames) == 0);
  CHECK(description.liveBytes <= description.arenaBytes);
  CHECK(description.arenaBytes <= description.liveBytes * 6 / 5);
}

TEST_CASE("a loop leaves invariant work outside, and its weights' gradient is one product") {
  const bool weightsFirst = GENERATE(false, true);
  const std::int64_t steps = GENERATE(0, 1, 5);
  SameDiff sd;
  const auto var = [&](const std::string& name, const Shape& shape) {
    return sd.var(name, NDArray::normal(shape, 0.5, name.size(), DataType::Float64));
  };
  const Shape shape = weightsFirst ? Shape{6, 3} : Shape{3, 6};
  const SDVariable w = var("w", {6, 6});
  const SDVariable start = var("start", shape);
  const SDVariable inputs = var("inputs", {steps, shape[0], shape[1]});
  const auto cell = [&](const SDVariable& state, const SDVariable& input) {
    const SDVariable weights = sin(w);
    const auto apply = [&](const SDVariable& x) {
      return weightsFirst ? matmul(weights, x) : matmul(x, weights);
    };
    return tanh(apply(tanh(apply(state) + input))) * mean(weights);
  };
  const auto step = [&](const SDVariables& carry, const SDVariables& input) {
    return Scanned{{cell(carry[0], input[0])}};
  };
  const SDVariable looped = scan({start}, {inputs}, step).carry[0];
  const SDVariables slices = unstack(inputs);
  const SDVariable unrolled = std::accumulate(slices.begin(), slices.end(), start, cell);

  CHECK(stepsOf(sd, {looped}) == (steps == 0 ? Names{"scan"} : Names{"sin", "reduce_mean", "scan"}));
  const SDVariable slope = grad(square(looped), w);
  const SDVariable expected = grad(square(unrolled), w);
  const auto isProduct = [](const std::string& name) { return name.starts_with("matmul"); };
  CHECK(std::ranges::count_if(stepsOf(sd, {slope}), isProduct) == (steps == 0 ? 0 : 2));  // one for each use
  CHECK(roughly(slope.eval(), evaluateReference({expected})[0]));
  for (const SDVariable& x : {w, start, inputs})
    CHECK(roughly(grad(square(slope), x).eval(), evaluateReference({grad(square(expected), x)})[0]));
}

TEST_CASE("rows that are larger than a stack are not put on one") {
  constexpr std::int64_t width = 3000000;
  SameDiff sd;
  const SDVariable column = sd.var("column", doubles({2, 1}, {1, 2}));
  const SDVariable rows = broadcastTo(column, sd.placeHolder("like", DataType::Float64, {2, width}));
  CHECK(equal(sum(rows, 1).eval(), doubles({width, 2 * width})));
  CHECK(min(sum(rows, 0)).eval().item<double>() == 3);
  CHECK(roughly(max(softmax(rows), 1).eval(), doubles({1.0 / width, 1.0 / width})));
}

TEST_CASE("a fused step of many broadcast operands fits in the 2 MB of stack that the manual asks for") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({512, 8}, 1, 0));
  const SDVariable shared = tanh(x);
  SDVariables outputs;
  for (int i = 0; i < 60; ++i) {
    SDVariables parts = {shared};
    for (int seed = 15 * i; seed < 15 * i + 15; ++seed)
      parts.push_back(broadcastTo(sd.var("row" + std::to_string(seed), NDArray::normal({8}, 1, seed)), x));
    outputs.push_back(concat(parts, 1));
  }
  Plan plan = sd.compile({.outputs = outputs});
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 2U << 20U);
  const auto run = [](void* given) {
    static_cast<Plan*>(given)->run();
    return given;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &small, run, &plan) == 0);
  pthread_join(thread, nullptr);
  CHECK(equal(plan.output(59), evaluateReference({outputs[59]})[0]));
}

TEST_CASE("a node whose vectors are unused does not stand in for one whose vectors are") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({2, 2}, {2, 0, 0, 1}));
  Plan plan = sd.compile({.outputs = {eigh(a).values, abs(eigh(a).vectors), svd(a).s, abs(svd(a).u)}});
  plan.run();
  CHECK(roughly(plan.output(1), doubles({2, 2}, {0, 1, 1, 0})));
  CHECK(roughly(plan.output(3), doubles({2, 2}, {1, 0, 0, 1})));
}

TEST_CASE("large parts of a concat are made in their places, and the start of an array stays in its own") {
  constexpr std::int64_t n = 150001;
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({n}, 1, 1, DataType::Float64));
  const auto part = [&](double scale) { return cumsum(x * scale, 0); };
  const SDVariable kept = part(3);
  const SDVariable twice = part(4);
  const SDVariable inner = concat({part(1), stridedSlice(part(2), {{0, n - 7}}), twice, x, twice});
  const SDVariable whole = stridedSlice(concat({kept, inner, stridedSlice(part(5), {{0, 9}})}), {{0, 5 * n}});
  const SDVariables outputs = {reverse(whole, 0), cumsum(kept, 0), whole};
  const std::vector<NDArray> expected = evaluateReference(outputs);
  const std::vector<NDArray> actual = evaluate(outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) CHECK(equal(actual[i], expected[i]));

  const SDVariable most =
      stridedSlice(concat({part(1), part(2), stridedSlice(cumsum(x, 0), {{0, n - 1}})}), {{0, 2 * n}});
  const SDVariable joined = concat({cumsum(x, 0), cumsum(x, 0, {.reverse = true}), cumprod(x, 0)});
  CHECK(equal(most.eval(), evaluateReference({most})[0]));
  CHECK(sd.compile({.outputs = {joined}}).describe().arenaBytes < 8 * 3 * n + 1000);
}
