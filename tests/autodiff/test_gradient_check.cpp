#include <sstream>

#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

GradCheckReport checkCube(const UserOp::Rule& rule, int order = 1) {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.5, -1, 0}));
  const SDVariable scale = sd.placeHolder("scale", DataType::Float64, {-1});
  const SDVariable y = tanh(userOp(pow(x, 2) - x * scale, cube, rule)) * x;
  const std::string before = sd.summary();
  GradCheckReport report = checkGradients(y, {{"scale", doubles({-0.2})}}, {.order = order});
  CHECK(sd.summary() == before);
  CHECK(equal(x.getArr(), doubles({0.5, -1, 0})));
  return report;
}

}  // namespace

TEST_CASE("the checker passes a right rule") {
  const GradCheckReport report = checkCube([](In g, In x) { return SDVariables{g * 3 * x * x}; }, 3);
  INFO(report);
  CHECK(report.passed());
  CHECK(report.culprit().empty());
}

TEST_CASE("the checker fails a wrong rule, and names its op") {
  const std::vector<UserOp::Rule> rules = {
      [](In g, In x) { return SDVariables{g * 3.003 * x * x}; },
      [](In g, In x) { return SDVariables{g * -3 * x * x}; },
      [](In, In x) { return SDVariables{3 * x * x}; },
      [](In, In) { return SDVariables(1); },
      [](In g, In) { return SDVariables{g * notANumber}; },
  };
  for (const UserOp::Rule& rule : rules) {
    const GradCheckReport report = checkCube(rule);
    CHECK_FALSE(report.passed());
    CHECK(report.culprit() == "mine");
  }
}

TEST_CASE("order 2 catches a rule that is right but cannot be differentiated") {
  const std::vector<UserOp::Rule> rules = {
      [](In g, In x) { return SDVariables{g * 3 * stopGradient(x * x)}; },
      [](In g, In x) { return SDVariables{stopGradient(g) * 3 * x * x}; },
  };
  for (const UserOp::Rule& rule : rules) {
    CHECK(checkCube(rule).passed());
    const GradCheckReport report = checkCube(rule, 2);
    REQUIRE_FALSE(report.passed());
    CHECK(report.mismatches().at(0).order == 2);
    CHECK(report.culprit() == "mine");
  }
}

TEST_CASE("a report says where, and both values") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}, {0, 2}));
  const GradCheckReport report =
      checkGradients(userOp(x, cube, [](In g, In v) { return SDVariables{g * 6 * v * v}; }));
  REQUIRE(report.mismatches().size() == 1);
  const GradMismatch& mismatch = report.mismatches()[0];
  CHECK(std::abs(mismatch.symbolic / mismatch.numerical - 2) < 1e-8);
  std::ostringstream text;
  text << report;
  CHECK(
      text.str().starts_with("gradient check failed at order 1: 1 of 2 derivatives disagree; the first wrong "
                             "rule is that of op mine"));
  CHECK(text.str().ends_with("x[0, 1]"));
}

TEST_CASE("the checker takes a Float32 network") {
  const Classifier model(4, 6);
  const GradCheckReport report = checkGradients(model.loss, model.feeds);
  INFO(report);
  CHECK(report.passed());
}

TEST_CASE("with nothing to check, the checker does not pass") {
  SameDiff sd;
  const SDVariable y = exp(sd.constant(doubles({1})));
  CHECK_FALSE(checkGradients(y).passed());
  CHECK(refuses([&] { checkGradients(y, {}, {.order = 0}); }, "at least 1"));
  CHECK(refuses([&] { checkGradients(y > 0); }, "is Bool"));
}

TEST_CASE("differences that are lost in rounding do not pass") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({100}, 1, 1, DataType::Float64));
  const SDVariable wrong = userOp(x, std::identity(), [](In g, In) { return SDVariables{-g}; });
  const GradCheckReport report = checkGradients(mean(square(cast(wrong, DataType::Float32) + 1000)));
  INFO(report);
  CHECK_FALSE(report.passed());
  CHECK(report.inconclusiveCount() > 0);
}

TEST_CASE("the checker blames no right rule near a domain's edge, or where terms cancel") {
  SameDiff sd;
  const SDVariable tiny = sd.var("tiny", doubles({1e-6, 5e-6}));
  const SDVariable confident = sd.var("confident", doubles({26, 0}));
  for (const SDVariable& y : {log(tiny), sqrt(cast(tiny, DataType::Float32))}) {
    const GradCheckReport report = checkGradients(y, {}, {.order = 2});
    INFO(report);
    CHECK(report.passed());
  }
  CHECK(checkGradients(sparseSoftmaxCrossEntropy(confident, sd.constant(NDArray::scalar(0)))).passed());
  const SDVariable flat = softmax(sd.constant(doubles({1, 2, 4})) + sd.var("shift", NDArray::scalar(0.3)));
  CHECK(checkGradients(flat, {}, {.order = 2}).mismatches().empty());
}
