#include <optional>

#include "support/support.hpp"

TEST_CASE("a plan reads the very buffers that it was given") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 1}));
  sd.placeHolder("unused", DataType::Float64, {});
  const SDVariable y = w * sd.placeHolder("x", DataType::Float64, {-1});
  NDArray x = doubles({1, 2});
  Plan plan = sd.compile({.feeds = {{"x", x}}, .outputs = {y}});
  const NDArray output = plan.output(0);

  x.values<double>()[0] = 5;
  w.setArray(doubles({2, 3}));
  plan.run();
  CHECK(equal(output, doubles({10, 6})));
  CHECK(equal(x, doubles({5, 2})));

  CHECK(
      refuses([&] { plan.bind("x", doubles({1})); }, R"(compiled for "x" as Float64 [2], not Float64 [1])"));
  CHECK(refuses([&] { plan.bind("w", x); }, "not a placeholder"));
  CHECK(refuses([&] { plan.output(1); }, "no output 1"));
  plan.bind("unused", x);
  plan.bind("x", doubles({-1, -1}));
  plan.run();
  CHECK(equal(output, doubles({-2, -3})));
}

TEST_CASE("an output can be fed back in") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {2});
  const SDVariable next = matmul(sd.constant(doubles({2, 2}, {0, 1, 1, 1})), -x) * -1 + 0 * x;
  Plan plan = sd.compile({.feeds = {{"x", doubles({0, 1})}}, .outputs = {next}});
  plan.run();
  plan.bind("x", plan.output(0));
  for (int i = 0; i < 9; ++i) plan.run();
  CHECK(equal(plan.output(0), doubles({55, 89})));  // Fibonacci's
}

TEST_CASE("updates take effect together, after every read") {
  SameDiff sd;
  const SDVariable a = sd.state("a", doubles({1, 2}));
  const SDVariable b = sd.state("b", doubles({10, 20}));
  const auto run = [&](const SDVariables& outputs, const std::vector<Update>& updates) {
    Plan plan = sd.compile({.outputs = outputs, .updates = updates});
    plan.run();
    return outputs.empty() ? NDArray() : plan.output(0);
  };

  SECTION("a swap") {
    CHECK(equal(run({a}, {{a, b}, {b, reshape(a, {2})}}), doubles({1, 2})));
    CHECK(equal(a.getArr(), doubles({10, 20})));
    CHECK(equal(b.getArr(), doubles({1, 2})));
  }
  SECTION("a read that comes after the new value") {
    const SDVariable next = a + 1;
    CHECK(equal(run({a * next}, {{a, next}}), doubles({2, 6})));
    CHECK(equal(a.getArr(), doubles({2, 3})));
  }
  SECTION("one value for two variables and an output") {
    const SDVariable total = a + b;
    CHECK(equal(run({total}, {{a, total}, {b, total}}), doubles({11, 22})));
    const SDVariable again = a + b;
    run({}, {{a, again}, {b, again}});
    CHECK(equal(a.getArr(), doubles({22, 44})));
    CHECK(equal(b.getArr(), doubles({22, 44})));
  }
  SECTION("a kernel that cannot run in place") {
    const SDVariable m = sd.state("m", doubles({2, 2}, {1, 2, 3, 4}));
    run({}, {{m, broadcastAdd(m, m, {1, 0})}});
    CHECK(equal(m.getArr(), doubles({2, 2}, {2, 5, 5, 8})));
  }
}

TEST_CASE("a run that throws changes no variable") {
  SameDiff sd;
  const SDVariable count = sd.state("count", NDArray::scalar(0));
  const SDVariable next = count + 1;  // made before the step that fails
  const SDVariable quotient = 6 / sd.placeHolder("divisor", DataType::Int32, {});
  Plan plan = sd.compile(
      {.feeds = {{"divisor", NDArray::scalar(0)}}, .outputs = {quotient}, .updates = {{count, next}}});
  CHECK(refuses([&] { plan.run(); }, "operator/: 6 is divided by the integer 0"));
  CHECK(count.getArr().item<int>() == 0);

  plan.bind("divisor", NDArray::scalar(3));
  plan.run();
  CHECK(plan.output(0).item<int>() == 2);
  CHECK(count.getArr().item<int>() == 1);
}

TEST_CASE("updates are checked") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 2}));
  CHECK(refuses([&] { sd.compile({.updates = {{w, sum(w)}}}); }, "which is Float64 []"));
  CHECK(refuses([&] { sd.compile({.updates = {{w, w}, {w, -w}}}); }, R"(two updates write "w")"));
  CHECK(refuses([&] { sd.compile({.updates = {{-w, w}}}); }, "not a var or a state"));
}

TEST_CASE("a plan outlives its SameDiff, and an output its plan") {
  std::optional<SameDiff> sd(std::in_place);
  const SDVariable count = sd->state("count", NDArray::scalar(0));
  std::optional<Plan> plan = sd->compile({.outputs = {count}, .updates = {{count, count + 1}}});
  sd.reset();
  plan->run();
  Plan clone = plan->clone();
  clone.run();
  CHECK(clone.output(0).item<int>() == 1);
  CHECK(count.getArr().item<int>() == 2);
  CHECK(refuses([&] { count + 1; }, "outlived its SameDiff"));
  CHECK(refuses([&] { count.sameDiff(); }, "outlived its SameDiff"));

  const NDArray output = plan->output(0);
  const Plan moved = std::move(*plan);
  CHECK(refuses([&] { plan->run(); }, "moved from"));
  clone = moved.clone();
  CHECK(output.item<int>() == 0);
}

TEST_CASE("an argument that gives only its shape is not computed") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Int32, {-1});
  const SDVariable fixed = sd.placeHolder("fixed", DataType::Int32, {2});
  CHECK(gives(onesLike(fixed / x), NDArray::ones({2}, DataType::Int32), 0,
              {{"x", NDArray::zeros({2}, DataType::Int32)}}));
}

TEST_CASE("more shapes than the cache holds still give the right results") {
  SameDiff sd;
  const SDVariable total = sum(onesLike(sd.placeHolder("x", DataType::Float32, {-1})));
  for (int i = 0; i < 60; ++i) {
    const int size = i % 3 == 0 ? 1 : i % 20;
    CHECK(total.eval({{"x", NDArray::zeros({size})}}).item<float>() == static_cast<float>(size));
  }
}

TEST_CASE("a plan that writes a var is a training plan, unless it is told otherwise") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::ones({100}));
  const SDVariable count = sd.state("count", NDArray::scalar(0));
  const SDVariable drops = reduceAny(dropout(w, 0.5) == 0);
  const auto dropsIn = [&](const std::vector<Update>& updates, std::optional<bool> training = {}) {
    Plan plan = sd.compile({.outputs = {drops}, .updates = updates, .training = training});
    plan.run();
    return plan.output(0).item<bool>();
  };
  CHECK(dropsIn(minimize(w, Sgd{})));
  CHECK(dropsIn({{w, w + 1}}));
  CHECK_FALSE(dropsIn(minimize(w, Sgd{}), false));
  CHECK_FALSE(dropsIn({{count, count + 1}}));
  CHECK_FALSE(dropsIn({}));
  CHECK(dropsIn({}, true));
}

TEST_CASE("a plan does not write a var that has been frozen since it was compiled") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(1.0));
  Plan plan = sd.compile({.updates = minimize(w, Sgd{1})});
  Plan clone = plan.clone();
  sd.convertToConstant(w);
  CHECK(refuses([&] { plan.run(); }, R"(writes "w", which has been frozen since)"));
  CHECK(refuses([&] { clone.profile(); }, "has been frozen since"));
  CHECK(w.getArr().item<double>() == 1);
  sd.convertToVariable(w);
  plan.run();
  CHECK(w.getArr().item<double>() == 0);
}
