#include <algorithm>
#include <cmath>
#include <thread>

#include <pthread.h>

#include "native/both_ways.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;
using State = const SDVariables&;

template <class Step>
SDVariables iterated(std::int64_t steps, const SDVariables& start, const Step& step) {
  return scan(start, {}, [&](State state, State) { return Scanned{step(state)}; }, {.length = steps}).carry;
}

}  // namespace

TEST_CASE("a native loop and its gradient follow the closed form") {
  SameDiff sd;
  const SDVariable rate = sd.var("rate", NDArray::scalar(1.001));
  const SDVariable y = iterated(1000, {onesLike(rate)}, [&](State s) { return SDVariables{s[0] * rate}; })[0];
  const Outcome outcome = checkedBothWays(sd, {.outputs = {y, grad(y, rate), jvp(y, rate, onesLike(rate))}});
  CHECK(near(outcome.arrays[0], NDArray::scalar(std::pow(1.001, 1000)), 1e-12));
  for (const int i : {1, 2})
    CHECK(near(outcome.arrays[i], NDArray::scalar(1000 * std::pow(1.001, 999)), 1e-12));
}

TEST_CASE("a masked infinity half-way through a native loop leaves the gradient finite") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(2.0));
  const SDVariable xs = sd.var("xs", doubles({1, 2, infinity, 3, 4}));
  const auto step = [&](State total, State x) {
    return Scanned{{total[0] + where(isFinite(x[0]), w * x[0] * x[0] * w, 0)}};
  };
  const SDVariable y = scan({zerosLike(w)}, {xs}, step).carry[0];
  const Outcome outcome = checkedBothWays(sd, {.outputs = gradients(y, {w, xs})});
  CHECK(equal(outcome.arrays[0], NDArray::scalar(2 * 2.0 * 30)));
  CHECK(equal(outcome.arrays[1], doubles({8, 16, 0, 24, 32})));
}

TEST_CASE("carries that change places keep their values") {
  const std::int64_t size = GENERATE(1, 100);
  const std::size_t count = GENERATE(2, 3, 14);
  const std::int64_t steps = GENERATE(0, 1, 2, 7);
  SameDiff sd;
  SDVariables start;
  for (std::size_t i = 0; i < count; ++i)
    start.push_back(sd.var("x" + std::to_string(i), NDArray::normal({size}, 1, i)));
  const bool adds = GENERATE(false, true);
  const auto turned = [&](State s) {
    SDVariables next(s.begin() + 1, s.end());
    next.push_back(adds ? s[0] + s.back() : s[0]);
    return next;
  };
  SDVariables unrolled = start;
  for (std::int64_t i = 0; i < steps; ++i) unrolled = turned(unrolled);
  SDVariables looped = iterated(steps, start, turned);
  for (SDVariables* results : {&looped, &unrolled})
    results->push_back(grad(square(results->front()), start[1]));
  const Outcome outcome = checkedBothWays(sd, {.outputs = looped});
  const std::vector<NDArray> expected = evaluateReference(unrolled);
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK(roughly(outcome.arrays[i], expected[i]));
}

TEST_CASE("an error in native code names its own line, and no update is made") {
  SameDiff sd;
  const SDVariable table = sd.var("table", NDArray::ones({5}));
  const SDVariable total = sd.state("total", NDArray::scalar(0.0F));
  const SDVariable start = sd.state("start", NDArray::scalar<std::int64_t>(0));
  int line = 0;
  const auto failure = [&](const std::function<SDVariable(In)>& fails) {
    const auto inner = [&](State s) { return SDVariables{s[0] + 1, s[1] + fails(s[0])}; };
    const auto outer = [&](State s) { return iterated(3, s, inner); };
    const SDVariables last = iterated(3, {start, total}, outer);
    const Outcome outcome = checkedBothWays(sd, {.updates = {{start, start + 1}, {total, last[1]}}});
    CHECK(equal(outcome.arrays.at(0), NDArray::scalar<std::int64_t>(0)));
    CHECK(outcome.error.starts_with("test_native_code.cpp:" + std::to_string(line) + ": "));
    return outcome.error;
  };
  line = __LINE__ + 1;
  CHECK(failure([&](In i) { return gather(table, i); }).ends_with("for an axis of size 5"));
  line = __LINE__ + 1;
  CHECK(failure([&](In i) {
          return cast(12 / (i - 7), DataType::Float32);
        }).ends_with("12 is divided by the integer 0"));
  const auto factored = [&](In i) {
    line = __LINE__ + 1;
    return sum(cholesky(reshape(4 - cast(i, DataType::Float32), {1, 1})));
  };
  CHECK(failure(factored).find("is not positive definite") != std::string::npos);
}

TEST_CASE("an op of the user's may end its thread from inside a loop") {
  SameDiff sd;
  const auto quit = [](double) -> double { pthread_exit(nullptr); };
  const SDVariable x = sd.var("x", NDArray::scalar(0.5));
  Plan plan =
      sd.compile({.outputs = iterated(3, {x}, [&](State s) { return SDVariables{userOp(s[0], quit)}; })});
  bool hasReturned = false;
  std::thread([&] {
    plan.run();
    hasReturned = true;
  }).join();
  CHECK(!hasReturned);
}

TEST_CASE("a profile of a native loop counts the steps inside it") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(0.5));
  Plan plan = sd.compile({.outputs = iterated(40, {x}, [](State s) { return SDVariables{cos(s[0])}; })});
  CHECK(plan.profile(3).steps.at(0).bodies.at(0).steps.at(0).calls == 40);
  CHECK(near(plan.output(0), NDArray::scalar(0.739085133215), 1e-6));  // the fixed point of the cosine
}

TEST_CASE("thousands of small vars take the steps of one long var") {
  const std::int64_t size = GENERATE(1, 3, 8);
  constexpr std::int64_t count = 1000;
  const NDArray start = NDArray::normal({count, size}, 1, 0);
  SameDiff sd;
  const SDVariable together = sd.var("together", start);
  SDVariables apart;
  for (std::int64_t i = 0; i < count; ++i)
    apart.push_back(sd.var("w" + std::to_string(i), start.rows(i, i + 1)));
  const SDVariable loss = sum(cos(together)) + sum(cos(concat(apart)));
  Plan plan = sd.compile({.updates = minimize(loss, Adam{.learningRate = 0.1})});
  for (int step = 0; step < 5; ++step) plan.run();
  CHECK(!equal(together.getArr(), start).passed());
  CHECK(equal(concat(apart).eval(), together.getArr()));
}

TEST_CASE("a loop is run once for its values and its tangents") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  const SDVariable y =
      whileLoop({x}, [](State s) { return s[0] < 100; }, [](State s) { return SDVariables{s[0] * s[0]}; })[0];
  const auto loopsIn = [&](const SDVariables& outputs) {
    return std::ranges::count_if(sd.compile({.outputs = outputs}).describe().steps,
                                 [](const PlanStep& step) { return step.opNames[0] == "while_loop"; });
  };
  const SDVariables both = {2 * y, jvp(y, x, onesLike(x))};
  CHECK(loopsIn(both) == 1);
  CHECK(equal(evaluate(both)[0], NDArray::scalar(2 * std::pow(3.0, 8))));
  CHECK(equal(evaluate(both)[1], NDArray::scalar(8 * std::pow(3.0, 7))));

  const SDVariable needsResult = jvp(y, x, y);
  CHECK(loopsIn({needsResult}) == 2);
  CHECK(gives(needsResult, NDArray::scalar(8 * std::pow(3.0, 15))));
}
