#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <thread>

#include "support/support.hpp"

namespace {

constexpr DataType f64 = DataType::Float64;
constexpr std::int64_t many = 200000;

std::vector<double> valuesOf(const NDArray& array) { return array.castTo(f64).toVector<double>(); }

/// Kolmogorov and Smirnov's statistic, which true draws take above 2.3 once in 20,000 times.
double distanceFrom(const std::function<double(double)>& distribution, const NDArray& draws) {
  std::vector<double> sorted = valuesOf(draws);
  std::ranges::sort(sorted);
  double largest = 0;
  for (int i = 0; i < many; ++i)
    largest = std::max(largest, std::abs(distribution(sorted[i]) - (i + 0.5) / many));
  return largest * std::sqrt(many);
}

std::size_t distinctIn(const NDArray& array) {
  const std::vector<double> values = valuesOf(array);
  return std::set(values.begin(), values.end()).size();
}

std::vector<NDArray> inTraining(const SDVariables& outputs) {
  Plan plan = outputs[0].sameDiff().compile({.outputs = outputs, .training = true});
  plan.run();
  std::vector<NDArray> arrays;
  arrays.reserve(outputs.size());
  for (int i = 0; i < std::ssize(outputs); ++i) arrays.push_back(plan.output(i));
  return arrays;
}

}  // namespace

TEST_CASE("random ops follow their distributions") {
  const DataType type = GENERATE(DataType::Float32, f64);
  SameDiff sd;
  CHECK(distanceFrom([](double x) { return (x + 1) / 4; }, randomUniform(sd, type, {many}, {-1, 3}).eval()) <
        2.3);
  const SDVariable normal = randomNormal(sd, type, {many}, {.mean = 1, .stddev = 2});
  CHECK(distanceFrom([](double x) { return std::erfc((1 - x) / 2 / std::numbers::sqrt2) / 2; },
                     normal.eval()) < 2.3);
  const auto truncated = [](double x) {
    return (std::erf((x - 1) / 3 / std::numbers::sqrt2) / std::erf(std::numbers::sqrt2) + 1) / 2;
  };
  const NDArray held = randomTruncatedNormal(sd, type, {many}, {.mean = 1, .stddev = 3}).eval();
  CHECK(distanceFrom(truncated, held) < 2.3);
  CHECK((min(held).toDouble() >= -5 && max(held).toDouble() <= 7));
  CHECK(distanceFrom([](double x) { return -std::expm1(-4 * x); },
                     randomExponential(sd, type, {many}, 4).eval()) < 2.3);
  CHECK(refuses([&] { randomExponential(normal, 0); }, "positive"));

  // Each mean below is allowed five of its standard deviations.
  const auto meanOf = [](const SDVariable& x) { return mean(cast(x, f64)).eval().item<double>(); };
  CHECK(std::abs(meanOf(randomBernoulli(sd, DataType::Bool, {many}, 0.2)) - 0.2) < 5 * 0.4 / std::sqrt(many));
  CHECK(std::abs(meanOf(randomBernoulli(onesLike(normal) * 0.9)) - 0.9) < 5 * 0.3 / std::sqrt(many));
  const SDVariable z = (normal - 1) / 2;
  CHECK(std::abs(meanOf(z * randomNormal(z))) < 5 / std::sqrt(many));
  for (const std::int64_t lag : {1, 64, 128, 256}) {
    CHECK(std::abs(meanOf(stridedSlice(z, {{lag}}) * stridedSlice(z, {{0, -lag}}))) < 5 / std::sqrt(many));
  }
}

TEST_CASE("a uniform draw never reaches its upper bound, and a certain event is certain") {
  SameDiff sd;
  CHECK(gives(max(randomUniform(sd, DataType::Float32, {1000}, {1, 1 + 0x1p-23})), NDArray::scalar(1.0F)));
  CHECK(gives(randomBernoulli(sd.constant(doubles({0, 1, 1, 0}))), doubles({0, 1, 1, 0})));
}

TEST_CASE("draws depend on the seed, the op and the run, and not on the threads") {
  const auto drawsOf = [](std::uint64_t seed, int threads) {
    const ThreadCount count(threads);
    SameDiff sd({.seed = seed});
    const SDVariable first = randomUniform(sd, f64, {20000});
    const SDVariable both = concat({first, randomUniform(first)});
    std::vector<double> values = valuesOf(both.eval());
    std::ranges::copy(valuesOf(both.eval()), std::back_inserter(values));
    return values;
  };
  std::vector<double> draws = drawsOf(1, 1);
  CHECK((draws == drawsOf(1, 3)));
  std::ranges::copy(drawsOf(std::uint64_t{1} << 32U | 1U, 1), std::back_inserter(draws));
  CHECK(distinctIn(doubles(draws)) == 160000);
}

TEST_CASE("each iteration of nested loops draws anew, and its gradient sees the same draws") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  const auto inner = [&](const SDVariables&, const SDVariables&) {
    return Scanned{{}, {x * randomUniform(x)}};
  };
  const auto outer = [&](const SDVariables&, const SDVariables&) {
    return Scanned{{}, scan({}, {sd.constant(doubles({0, 0, 0, 0}))}, inner).outputs};
  };
  const SDVariable draws = scan({}, {sd.constant(doubles({0, 0, 0, 0, 0}))}, outer).outputs[0];
  const auto first = inTraining({draws, sum(draws), grad(draws, x)});
  CHECK(near(first[2], first[1], 1e-14));
  CHECK(distinctIn(concat({sd.constant(first[0]), draws}).eval()) == 40);

  const auto goesOn = [](const SDVariables& state) { return state[0] < 20; };
  const auto body = [&](const SDVariables& state) {
    return SDVariables{
        state[0] + 1, state[1] + cond(x > 0, [&] { return square(x) * randomNormal(x); }, [&] { return x; })};
  };
  const SDVariables walked = whileLoop({0 * x, 0 * x}, goesOn, body, {.maxIterations = 30});
  REQUIRE(walked.size() == 2);
  const auto second = inTraining({2 * walked[1], grad(walked[1], x), grad(grad(walked[1], x), x)});
  CHECK(near(second[1], second[0], 1e-13));
  CHECK(near(second[2], second[0], 1e-13));
}

TEST_CASE("dropout takes the probability of dropping, and acts only in training plans") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({many}, f64));
  const SDVariable y = dropout(x, 0.75);
  CHECK(gives(y, x.getArr()));
  CHECK(gives(grad(y, x), x.getArr()));
  CHECK(equal(sd.getVariable("dodiff/runs").getArr(), NDArray::scalar(std::int64_t{0})));

  const auto trained = inTraining({y, grad(y, x), max(y), mean(y), max(dropout(x * infinity, 1))});
  CHECK(equal(trained[1], trained[0]));
  CHECK(distinctIn(trained[0]) == 2);
  CHECK(trained[2].item<double>() == 4);
  CHECK(near(trained[3], NDArray::scalar(1.0), 5 * std::sqrt(3.0 / many)));
  CHECK(trained[4].item<double>() == 0);

  SameDiff looped;  // where the first use of the training flag is inside the loop
  const SDVariable ones = looped.constant(NDArray::ones({2, 100}, f64));
  const auto step = [](const SDVariables&, const SDVariables& row) {
    return Scanned{{}, {dropout(row[0], 0.5)}};
  };
  const SDVariable rows = scan({}, {ones}, step).outputs[0];
  CHECK(gives(rows, ones.getArr()));
  CHECK(distinctIn(inTraining({sum(rows, 0)})[0]) == 3);
}

TEST_CASE("concurrent runs draw differently, and a run that throws uses up no draws") {
  SameDiff sd;
  const SDVariable draw = randomUniform(sd, f64, {});
  std::vector<double> draws(2000);
  const auto fill = [&](int begin) {
    for (int i = begin; i < begin + 1000; ++i) draws[i] = draw.eval().item<double>();
  };
  std::thread other(fill, 1000);
  fill(0);
  other.join();
  CHECK(distinctIn(doubles(draws)) == 2000);

  const NDArray next = evaluateReference({draw})[0];
  CHECK(refuses([&] { randomBernoulli((draw + 1).rename("p")).eval(); }, R"("p" must be from 0 to 1)"));
  CHECK(equal(draw.eval(), next));
}

TEST_CASE("the arguments of random ops are checked") {
  SameDiff sd;
  CHECK(refuses([&] { randomUniform(sd, f64, {-1}); }, "must be known"));
  CHECK(refuses([&] { randomUniform(sd, DataType::Int32, {2}); }, "Float32 or Float64"));
  CHECK(refuses([&] { randomUniform(sd, f64, {2}, {1, 0}); }, "in order"));
  CHECK(refuses([&] { randomNormal(sd, f64, {2}, {.stddev = -1}); }, "at least 0"));
  CHECK(refuses([&] { randomBernoulli(sd, f64, {2}, 1.5); }, "from 0 to 1"));
  CHECK(refuses([&] { randomUniform(sd, DataType::Float32, {2}, {0, 1e39}); }, "finite in Float32"));
  CHECK(sd.variables().empty());
  CHECK(refuses([&] { dropout(randomNormal(sd, f64, {2}), notANumber); }, "the rate must be from 0 to 1"));
}

TEST_CASE("randomCategorical draws each class by its softmax") {
  SameDiff sd;
  const std::vector<double> shares = {0.1, 0, 0.6, 0.3};
  const SDVariable logits = log(sd.constant(doubles({1, 4}, shares))) + 7;
  const SDVariable counts = sum(oneHot(randomCategorical(tile(logits, {many, 1})), 4, f64), 0);
  const std::vector<double> drawn = valuesOf(counts.eval());
  for (std::size_t k = 0; k < shares.size(); ++k)
    CHECK(std::abs(drawn[k] - many * shares[k]) <= 4.5 * std::sqrt(many * shares[k] * (1 - shares[k])));
}
