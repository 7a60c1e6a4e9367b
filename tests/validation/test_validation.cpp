#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

Report says(const Report& report, const std::string& text) {
  return {!report.passed() && report.text().find(text) != std::string::npos, report.text()};
}

}  // namespace

TEST_CASE("allClose compares types, shapes and elements") {
  const NDArray expected = doubles({2, 2}, {1e-9, 2e-9, notANumber, -infinity});
  CHECK(allClose(doubles({2, 2}, {1e-9 + 1e-23, 2e-9, notANumber, -infinity}), expected));
  const NDArray off = doubles({2, 2}, {1.001e-9, 2.1e-9, notANumber, -infinity});
  CHECK(
      says(allClose(off, expected), "2 of 4 elements differ, and most at [0, 1]: it is 2.1e-09, not 2e-09"));
  CHECK(says(allClose(off, expected, {.relative = 0.01}), "1 of 4"));
  CHECK(allClose(off, expected, {.absolute = 2e-10}));
  CHECK(says(allClose(doubles({notANumber, infinity, 1}), doubles({1, -infinity, infinity}), {1, 1}),
             "3 of 3"));
  CHECK(says(allClose(off.castTo(DataType::Float32), expected), "is Float32 [2, 2], not Float64 [2, 2]"));
  CHECK(says(allClose(off.reshape({4}), expected), "is Float64 [4], not"));
  CHECK_FALSE(allClose(NDArray::scalar(INT64_MAX), NDArray::scalar(INT64_MAX - 1)));
  CHECK(says(allClose(NDArray::scalar(std::complex(1.0, 2.0)), NDArray::scalar(std::complex(1.0, -2.0))),
             "1+2i, not 1-2i"));
  CHECK(refuses([&] { allClose(off, off, {.relative = notANumber}); }, "must be finite"));
}

TEST_CASE("a test case lists all that fails, and leaves the graph as it was") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const SDVariable right = userOp(x, cube, [](In g, In v) { return SDVariables{3 * g * v * v}; });
  const SDVariable wrong =
      userOp(x, cube, [](In g, In v) { return SDVariables{2 * g * v * v}; }).rename("wrong");
  const std::string before = sd.summary();
  const auto caseOf = [&](In y) {
    return TestCase(y).feed("x", doubles({1, 2})).expectedGradient(x, doubles({3, 12}));
  };
  CHECK(
      caseOf(right).expected(doubles({1, 8})).expected(x, doubles({1, 2})).gradientCheck({.order = 2}).run());

  const Report report = caseOf(wrong).expected(doubles({1, 9})).run();
  CHECK(says(
      report,
      R"(the gradient for "x" is not as expected: 2 of 2 elements differ, and most at [1]: it is 8, not 12)"));
  CHECK(says(report, R"("wrong" is not as expected: 1 of 2)"));
  CHECK(says(report, "the first wrong rule is that of op mine"));
  CHECK(sd.summary() == before);
  CHECK(TestCase(userOp(x, cube)).feed("x", doubles({2})).expected(doubles({8})).noGradientCheck().run());
  CHECK(TestCase(x > 0).feed("x", doubles({2})).run());
  CHECK(refuses([&] { (void)TestCase(right).run(); }, R"(TestCase: placeholder "x" is not fed)"));
}

TEST_CASE("a test case holds the plan against the reference evaluator, twice") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1}));
  const auto changingAt = [&](int call) {
    const auto function = [call, calls = std::make_shared<int>(0)](double v) {
      return ++*calls == call ? 0 : v;
    };
    return TestCase(userOp(x, function).rename("y" + std::to_string(call))).noGradientCheck().run();
  };
  CHECK(says(changingAt(2), R"(the plan's "y2" is not the reference evaluator's)"));
  CHECK(says(changingAt(3), R"(the plan's "y3" in its second run)"));
}

TEST_CASE("a test case in training tracks nothing, and uses up no draws") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 1}, {1, 3}));
  const SDVariable centre = sd.state("mean", doubles({5}));
  const SDVariable y = batchNorm(x, {}, {}, centre, sd.state("variance", doubles({1})), {.epsilon = 3});
  CHECK(TestCase(y * randomUniform(y)).expected(y, doubles({2, 1}, {-0.5, 0.5})).training().run());
  CHECK(equal(centre.getArr(), doubles({5})));
  CHECK(equal(sd.getVariable("dodiff/runs").getArr(), NDArray::scalar(std::int64_t{0})));
}

TEST_CASE("the matchers explain what they found") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  CHECK_THAT(square(x), HasCorrectGradients({}, {.order = 2}));
  CHECK_THAT(square(x).eval(), IsCloseTo(doubles({1, 4})));
  CHECK_THAT(square(x).eval(), !IsCloseTo(doubles({1, 4.1}), {.relative = 0.01}));

  const HasCorrectGradients matcher;
  CHECK_FALSE(matcher.match(userOp(x, cube, [](In g, In) { return SDVariables{g}; })));
  CHECK(matcher.describe().starts_with("has correct gradients: gradient check failed"));
  CHECK(Catch::Detail::stringify(x) == R"("x": Float64 [2])");
}
