#include <algorithm>
#include <cmath>

#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

UserOp::Rule cubeRuleTimes(double factor) {
  return [=](In g, In x) { return SDVariables{g * factor * 3 * x * x}; };
}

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

Report blames(const GradCheckReport& report, const std::string& opName) {
  return {!report.passed() && report.culprit() == opName, report.text()};
}

/// x^3 with a kernel for Float32 alone.
class NarrowCube : public DifferentialFunction {
 public:
  NarrowCube(In x, double factor) : DifferentialFunction({x}), factor_(factor) {}

  std::string_view opName() const override { return "narrow"; }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return {inputs[0]};
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    std::ranges::transform(inputs[0].values<float>(), outputs[0].values<float>().begin(),
                           [](float x) { return x * x * x; });
  }
  SDVariables doDiff(const SDVariables& gradients) const override {
    return cubeRuleTimes(factor_)(gradients[0], arg());
  }

 private:
  double factor_;
};

class Rounding : public UserOp {
 public:
  explicit Rounding(In x)
      : UserOp(x, [](double v) { return std::round(v); }, [](In g, In) { return SDVariables{g}; }) {}

  std::string_view opName() const override { return "rounding"; }
  bool isStraightThrough() const override { return true; }
};

/// 2 x, by a kernel that does to each output what a test chooses.
class Doubling : public UserOp {
 public:
  using Kernel = std::function<void(double x, double& y)>;

  Doubling(In x, Kernel kernel)
      : UserOp(x, {}, [](In g, In) { return SDVariables{2 * g}; }), kernel_(std::move(kernel)) {}

  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    for (std::int64_t i = 0; i < inputs[0].elementCount(); ++i)
      kernel_(inputs[0].values<double>()[i], outputs[0].values<double>()[i]);
  }

 private:
  Kernel kernel_;
};

/// Ones, but for one element.
SDVariable factorAt(SameDiff& sd, std::int64_t count, std::int64_t element, double factor) {
  NDArray factors = NDArray::ones({count}, DataType::Float64);
  factors.values<double>()[element] = factor;
  return sd.constant(factors);
}

}  // namespace

TEST_CASE("the checker passes a right rule") {
  const GradCheckReport report = checkCube(cubeRuleTimes(1), 3);
  CHECK(report);
  CHECK(report.culprit().empty());
  CHECK(report.findings().worst.size() == 10);
}

TEST_CASE("the checker fails a wrong rule, and names its op") {
  const std::vector<UserOp::Rule> rules = {
      cubeRuleTimes(1.001),
      cubeRuleTimes(-1),
      cubeRuleTimes(notANumber),
      [](In, In x) { return SDVariables{3 * x * x}; },
      [](In, In) { return SDVariables(1); },
  };
  for (const UserOp::Rule& rule : rules) CHECK(blames(checkCube(rule), "mine"));
}

TEST_CASE("order 2 catches a rule that is right but cannot be differentiated") {
  const std::vector<UserOp::Rule> rules = {
      [](In g, In x) { return SDVariables{g * 3 * stopGradient(x * x)}; },
      [](In g, In x) { return SDVariables{stopGradient(g) * 3 * x * x}; },
  };
  for (const UserOp::Rule& rule : rules) {
    CHECK(checkCube(rule));
    const GradCheckReport report = checkCube(rule, 2);
    REQUIRE(blames(report, "mine"));
    CHECK(report.findings().worst.at(0).order == 2);
  }

  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.5, 2}));
  const SDVariable custom = customGradient("custom", x * x * x, {x}, [&](In g) { return rules[0](g, x); });
  CHECK(checkGradients(custom));
  CHECK(blames(checkGradients(custom, {}, {.order = 2}), "custom"));
  CHECK(blames(checkGradients(grad(userOp(x, cube, rules[0]), x) + x), "mine"));
}

TEST_CASE("a report says where, and both values") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 3}, {0, 2, 1}));
  const std::uint_least32_t line = std::source_location::current().line() + 1;
  const SDVariable y = sd.addOp<UserOp>(x, cube, cubeRuleTimes(2)).outputVariable().rename("y");
  const GradCheckReport report = checkGradients(sum(y));
  const GradCheckFindings& found = report.findings();
  CHECK(found.checked == 3);
  CHECK(found.wrong == 2);
  const GradComparison& worst = found.worst.at(0);
  CHECK(worst.variable == "x");
  CHECK(worst.index == std::vector<std::int64_t>{0, 1});
  CHECK(near(doubles({worst.symbolic, worst.numerical, worst.error}), doubles({24, 12, 0.5}), 1e-9));
  CHECK((worst.step > 1e-9 && worst.step < 1e-3));
  CHECK(report.text().starts_with(
      "gradient check failed at order 1: 2 of 3 derivatives disagree\n"
      "the first wrong rule is that of op mine, which made \"y\" at test_gradient_check.cpp:" +
      std::to_string(line)));
  CHECK(report.text().ends_with("x[0, 2]"));
  CHECK(checkGradients(y).text() == checkGradients(y).text());
  CHECK(checkGradients(y).text() != checkGradients(y, {}, {.seed = 1}).text());
}

TEST_CASE("the checker fits its step and its tolerance to the scale") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  const double size = GENERATE(1e-7, 1.0, 1e8);
  const double lossScale = GENERATE(1e-9, 1.0, 1e9);
  CAPTURE(type, size, lossScale);
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({size, 2.3 * size, 0.7 * size}).castTo(type));
  CHECK(blames(checkGradients(lossScale * sum(userOp(x, cube, cubeRuleTimes(1.001)))), "mine"));
  for (const SDVariable& y :
       {userOp(x, cube, cubeRuleTimes(1)), log(x), sqrt(x), 1 / x, sin(x), tanh(x), 1 + exp(-x), softplus(x),
        atan(x), softmax(x), standardDeviation(x), norm2(x)}) {
    CAPTURE(y.name());
    CHECK(checkGradients(lossScale * y, {}, {.order = 2}));
  }
}

TEST_CASE("a small gradient is checked beside a large one") {
  SameDiff sd;
  const SDVariable large = sd.var("large", doubles({1e8, 2e8}));
  const SDVariable small = sd.var("small", doubles({1e-7, 2e-7}));
  const SDVariable mixed = sd.var("mixed", doubles({1e-7, 1, 1e8}));
  const auto onlyWhereSmall = [](In g, In x) {
    return SDVariables{g * 3 * x * x * where(x < 1e-3, 1.001, onesLike(x))};
  };
  CHECK(blames(checkGradients(sum(square(large) + userOp(small, cube, cubeRuleTimes(1.001)))), "mine"));
  CHECK(blames(checkGradients(userOp(mixed, cube, onlyWhereSmall)), "mine"));
  CHECK(checkGradients(sum(square(large) + userOp(small, cube, cubeRuleTimes(1)))));
  CHECK(checkGradients(mixed + expandDims(square(mixed), 1) * 1e6, {}, {.order = 2}));
}

TEST_CASE("an op with only a Float32 kernel is checked in that, and the report says so") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({50}, 1, 1));
  const auto lossWith = [&](double factor) {
    return mean(tanh(sd.addOp<NarrowCube>(sin(x), factor).outputVariable()));
  };
  const GradCheckReport report = checkGradients(lossWith(1), {}, {.order = 2});
  CHECK(report);
  CHECK(report.findings().float32Ops == std::vector<std::string>{"narrow"});
  CHECK(report.text().ends_with("for lack of a Float64 kernel: narrow"));
  CHECK(blames(checkGradients(lossWith(1.02)), "narrow"));
  CHECK(checkGradients(gelu(x)).findings().float32Ops.empty());
}

TEST_CASE("a kink is inconclusive, not wrong") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 1, 0, 0}));
  for (const SDVariable& y : {relu(x), abs(x), relu(x) - relu(-x), where(x > 0, x, 0) + where(x < 0, x, 0),
                              maximum(x, 0), min(x), sqrt(x), sign(x) * x}) {
    const GradCheckReport report = checkGradients(y);
    CAPTURE(y.name());
    CHECK(report.findings().wrong == 0);
    CHECK_FALSE(report);  // most elements have no verdict
    CHECK(report.findings().checked == 1);
    CHECK(report.findings().atKinks == 3);
  }
  const SDVariable near0 = sd.var("near", doubles({1e-9, -1e-9, 1}));
  CHECK(checkGradients(sum(relu(near0))).findings().checked == 3);

  const auto doubled = [](In g, In v) { return SDVariables{where(v > 0, 2 * g, 0)}; };
  const SDVariable sparse = sd.var("sparse", randomIntegers({5000}, 2, 1, DataType::Float64));
  CHECK(blames(checkGradients(userOp(sparse, [](double v) { return std::max(v, 0.0); }, doubled)), "mine"));
}

TEST_CASE("with nothing to check, the checker does not pass") {
  SameDiff sd;
  const SDVariable y = exp(sd.constant(doubles({1})));
  CHECK(blames(checkGradients(y), ""));
  CHECK(blames(checkGradients(sum(relu(sd.var("zeros", doubles({0, 0}))))), ""));
  CHECK(blames(checkGradients(sd.var("empty", doubles({}))), ""));
  CHECK(blames(checkGradients(log(sd.var("negative", doubles({-1})))), ""));
  CHECK(refuses([&] { checkGradients(y, {}, {.order = 0}); }, "from 1 to 8"));
  CHECK(refuses([&] { checkGradients(y > 0); }, "is Bool"));
  const SDVariable fed = sd.placeHolder("fed", DataType::Float32, {1});
  CHECK(refuses([&] { checkGradients(fed); }, "is not fed"));
  CHECK(refuses([&] { checkGradients(fed, {{"fed", doubles({1})}}); }, "but is fed Float64"));
}

TEST_CASE("the checker blames no right rule near a domain's edge, or where terms cancel") {
  SameDiff sd;
  const SDVariable tiny = sd.var("tiny", doubles({1e-6, 5e-6, 1}));
  const SDVariable confident = sd.var("confident", doubles({26, 0}));
  const SDVariable shift = sd.var("shift", NDArray::scalar(0.3));
  const SDVariable zero = sd.var("zero", NDArray::scalar(0.0));
  for (const SDVariable& y :
       {log(tiny), sqrt(cast(tiny, DataType::Float32)), acos(tiny - 2e-7), cholesky(diag(tiny)),
        sparseSoftmaxCrossEntropy(confident, sd.constant(NDArray::scalar(0))),
        softmax(sd.constant(doubles({1, 2, 4})) + shift), (shift + 1e8) - 1e8,
        shift + 1e-9 * sin(1e9 * shift), square(zero), zero * zero * zero, cos(zero),
        zero * exp(-square(1e9 * zero))}) {
    CAPTURE(y.name());
    CHECK(checkGradients(y, {}, {.order = 2}));
  }
}

TEST_CASE("a first gradient that is NaN fails, though no rule is wrong") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}, {1, 2}));
  const SDVariable products = matmul(x, sd.constant(doubles({2, 2}, {1, infinity, 1, 1})));
  const GradCheckReport report = checkGradients(stridedSlice(products, 1, {0, 1}));
  CHECK_FALSE(report);
  CHECK(std::isnan(report.findings().worst.at(0).symbolic));
}

TEST_CASE("only the chosen variables are checked") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({1, 2}));
  const SDVariable b = sd.state("b", doubles({3, 4}));
  const SDVariable inner = userOp(a, cube, cubeRuleTimes(2));
  const SDVariable y = sin(inner) * b;
  CHECK(checkGradients(y, {}, {.variables = {b, inner}}).findings().checked == 4);
  CHECK(checkGradients(y, {}, {.variables = {b, inner}}));
  CHECK(blames(checkGradients(y, {}, {.variables = {a}}), "mine"));
  CHECK(refuses([&] { checkGradients(y, {}, {.variables = {a > 0}}); }, "is Bool"));
}

TEST_CASE("the checker looks inside loops, and holds their draws and stopGradient values") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::of<float>({2}, {0.5, -0.3}));
  const auto loopWith = [&](const UserOp::Rule& rule) {
    const auto step = [&](const SDVariables& carry, const SDVariables&) {
      const SDVariable noisy = dropout(carry[0], 0.2) + randomNormal(x) * stopGradient(carry[0]) / 4;
      return Scanned{
          {cond(sum(x) > 0, [&] { return sin(userOp(noisy, cube, rule) + x); }, [&] { return x; })}};
    };
    return scan({x}, {}, step, {.length = 6}).carry[0];
  };
  CHECK(checkGradients(loopWith(cubeRuleTimes(1)), {}, {.order = 2, .training = true}));
  CHECK(blames(checkGradients(loopWith(cubeRuleTimes(1.001)), {}, {.training = true}), "mine"));
  CHECK(equal(sd.getVariable("dodiff/runs").getArr(), NDArray::scalar(std::int64_t{0})));
}

TEST_CASE("straight-through and exempt rules are skipped, and those around them checked") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.3, 1.8}));
  const auto reversed = [](In v) {
    return customGradient("reversed", v, {v}, [](In g) { return SDVariables{-g}; });
  };
  const auto modelWith = [&](double factor) {
    const SDVariable inner = userOp(x, cube, cubeRuleTimes(factor));
    return sin(sd.addOp<Rounding>(inner).outputVariable() + straightThrough(floor(inner), inner) +
               reversed(inner));
  };
  const GradCheckOptions options{.order = 2, .exempt = {"reversed"}};
  const GradCheckReport report = checkGradients(modelWith(1), {}, options);
  CHECK(report);
  CHECK(report.findings().skippedOps == std::vector<std::string>{"reversed", "rounding", "straight_through"});
  CHECK(checkGradients(modelWith(1) * x, {}, options));
  CHECK(blames(checkGradients(modelWith(1)), "reversed"));
  CHECK(blames(checkGradients(modelWith(1.001), {}, options), "mine"));
  CHECK(blames(checkGradients(reversed(x), {}, options), ""));
}

TEST_CASE("a large input is checked along directions, which narrow down to the wrong element") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({200, 300}, 1, 1));
  const SDVariable marked =
      sd.constant(NDArray::range(0, 60000, 1, DataType::Int32).reshape({200, 300})) == 123 * 300 + 45;
  const auto rule = [&](In g, In v) { return SDVariables{where(marked, 0, g * 3 * v * v)}; };
  const GradCheckReport report = checkGradients(mean(userOp(x, cube, rule)));
  REQUIRE(blames(report, "mine"));
  CHECK(report.findings().worst.at(0).index == std::vector<std::int64_t>{123, 45});
  CHECK(checkGradients(mean(userOp(x, cube, cubeRuleTimes(1)))).findings().checked == 4);

  const Classifier model(64, 200);
  CHECK(checkGradients(model.loss, model.feeds));
}

TEST_CASE("a kink excuses nothing but itself") {
  SameDiff sd;
  NDArray values = NDArray::normal({1000}, 1, 1, DataType::Float64);
  values.values<double>()[3] = 1;
  values.values<double>()[7] = 7;
  const SDVariable x = sd.var("x", values);
  const auto forgetsTheTop = [](In g, In v) { return SDVariables{where(v > 1, g, 0)}; };
  CHECK(blames(
      checkGradients(userOp(x, [](double v) { return std::clamp(v, 1.0, 6.0); }, forgetsTheTop)), "mine"));

  const SDVariable w = sd.var("w", NDArray::scalar(1.0));
  const auto flipsAbove6 = [](In g, In v) { return SDVariables{3 * v * v * where(v > 6, -g, g)}; };
  const auto step = [&](const SDVariables& carry, const SDVariables& each) {
    return Scanned{{carry[0] + userOp(each[0] * w, cube, flipsAbove6)}};
  };
  const auto loopOver = [&](std::int64_t steps) {
    const SDVariable total = scan({zerosLike(w)}, {sd.constant(values.rows(0, steps))}, step).carry[0];
    return checkGradients(total + abs(sd.var("b" + std::to_string(steps), NDArray::scalar(0.0))));
  };
  CHECK(blames(loopOver(200), "mine"));
  CHECK(loopOver(1000).findings().wrong ==
        1);  // where the wrong iteration is not among those that are tried alone
}

TEST_CASE("a rule is caught that adds little, drops an input, or is wrong for one sign") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({1, 2}));
  const SDVariable b = sd.var("b", NDArray::scalar(3.0));
  CHECK(blames(checkGradients(sum(a * a) + 1e-12 * sum(userOp(a, cube, cubeRuleTimes(1.001)))), "mine"));
  CHECK(blames(
      checkGradients(customGradient("partial", a * b, {a, b}, [&](In g) { return SDVariables{g * b, {}}; })),
      "partial"));
  const SDVariable signless = userOp(b, cube, [](In g, In x) { return SDVariables{abs(g) * 3 * x * x}; });
  for (std::uint64_t seed = 0; seed < 8; ++seed)
    CHECK(blames(checkGradients(signless, {}, {.seed = seed}), "mine"));
  const SDVariable inner = userOp(a, cube, cubeRuleTimes(2));
  CHECK(blames(checkGradients(inner * a, {}, {.variables = {a, inner}}), "mine"));
}

TEST_CASE("rounding inside a function is not blamed on its rule") {
  SameDiff sd;
  const SDVariable tiny = sd.var("tiny", doubles({1e-7, 1.3e-7, 1e-5}));
  const SDVariable low = sd.var("low", doubles({-20, -26, -15.4, -40, 1}));
  const SDVariable wide = sd.var("wide", NDArray::range(-15, 3, 0.23, DataType::Float64));
  const auto naiveGelu = [](double x) { return x * (1 + std::erf(x / std::sqrt(2))) / 2; };
  for (const SDVariable& y :
       {1 - cos(tiny), 1e-28 / sd.var("pole", doubles({1e-28, 1})),
        layerNorm(sd.var("x", doubles({0.3, 1.1, -0.7})) + 1e8, {}, {}),
        customGradient("softplus", log(1 + exp(low)), {low},
                       [&](In g) { return SDVariables{g * sigmoid(low)}; }),
        userOp(
            tiny, [](double x) { return 1 - std::cos(x); },
            [](In g, In x) { return SDVariables{g * sin(x)}; }),
        userOp(
            tiny, [](double x) { return x - std::tanh(x); },
            [](In g, In x) { return SDVariables{g * square(tanh(x))}; }),
        userOp(wide, naiveGelu, [](In g, In x) { return SDVariables{vjp(gelu(x), x, g)}; })}) {
    const GradCheckReport report = checkGradients(y);
    CAPTURE(y.name(), report);
    CHECK(report.findings().wrong == 0);
  }
}

TEST_CASE("a graph is held to the tolerance") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.3));
  const auto sineWith = [&](double factor) {
    return userOp(
        x, [](double v) { return std::sin(v); },
        [=](In g, In v) { return SDVariables{g * cos(v) * factor}; });
  };
  CHECK(checkGradients(sineWith(1 + 0.9e-6)));
  CHECK(blames(checkGradients(sineWith(1 + 1.1e-6)), "mine"));
  CHECK(checkGradients(sineWith(1.001), {}, {.order = 2, .tolerance = 0.002}));
  CHECK(blames(checkGradients(sineWith(1 + 1e-8), {}, {.tolerance = 1e-9}), "mine"));
  CHECK(refuses([&] { checkGradients(x, {}, {.tolerance = 0}); }, "above 0"));

  const SDVariable t = sd.var("t", NDArray::scalar(1.2e9 + 0.05));
  const SDVariable pulse = exp(-square((t - 1.2e9) / 0.1));
  CHECK(checkGradients(pulse));
  CHECK(blames(checkGradients(customGradient("flat", pulse, {t}, [](In g) { return SDVariables{g * 0.01}; })),
               "flat"));
}

TEST_CASE("each output of a rule counts, whatever its units") {
  const std::int64_t outputs = GENERATE(2, 3000, 20000);
  const double unit = GENERATE(1e-6, 1e-20);
  CAPTURE(outputs, unit);
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1.5, 0.7}));
  const SDVariable mixing = sd.constant(NDArray::normal({outputs, 2}, 1, 1, DataType::Float64));
  const SDVariable y = factorAt(sd, outputs, 1, unit) * sum(mixing * sin(x), 1);
  const auto checkWith = [&](double factor) {
    const auto rule = [&](In g) { return SDVariables{vjp(y, x, g * factorAt(sd, outputs, 1, factor))}; };
    return checkGradients(customGradient("mixed", y, {x}, rule));
  };
  CHECK(checkWith(1));
  CHECK(blames(checkWith(1 + 5e-6), "mixed"));
  const GradCheckReport report = checkWith(-1);
  CHECK(blames(report, "mixed"));
  CHECK(report.findings().pattern == "the sign is wrong");
}

TEST_CASE("a graph on a bound is checked from one side") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 0, 0, 0, 0, 0, 0, 0, 0, 1}));
  const auto checkWith = [&](double onBound) {
    const auto f = [](double v) { return v < 0 ? notANumber : 3 * v + v * v; };
    return checkGradients(
        sum(userOp(x, f, [=](In g, In v) { return SDVariables{g * where(v > 0, 3 + 2 * v, onBound)}; })));
  };
  CHECK(checkWith(3).findings().checked == 10);
  CHECK(checkWith(-300).findings().wrong == 9);
}

TEST_CASE("a variable with no verdict fails the check") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 2, 3}));
  const SDVariable y = sum(square(w)) + abs(sd.var("b", NDArray::scalar(0.0)));
  const GradCheckReport report = checkGradients(y);
  CHECK(blames(report, ""));
  CHECK(report.findings().gaps.at(0).starts_with("at order 1, no element of \"b\" has a verdict"));
  CHECK(checkGradients(y, {}, {.variables = {w}}));
  CHECK(checkGradients(abs(w - 1)));

  const auto raised = [](double v) { return 1e12 + cube(v); };
  CHECK(blames(checkGradients(userOp(w, raised, cubeRuleTimes(1 + 5e-6))), ""));
}

TEST_CASE("a name in exempt must be that of an op") {
  SameDiff sd;
  const SDVariable y = userOp(sd.var("x", doubles({1, 2})), cube, cubeRuleTimes(1));
  CHECK(refuses(
      [&] { checkGradients(y, {}, {.exempt = {"mien"}}); },
      "names \"mien\", but the graph has no op of that name; its own ops and custom gradients are: mine"));
}

TEST_CASE("a kernel that counts on what its output held fails") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const auto checkWith = [&](const Doubling::Kernel& kernel) {
    return checkGradients(sum(sd.addOp<Doubling>(x, kernel).outputVariable()));
  };
  CHECK(checkWith([](double v, double& y) { y = 2 * v; }));
  for (const Doubling::Kernel& kernel : std::vector<Doubling::Kernel>{
           [](double v, double& y) { y += 2 * v; }, [](double v, double& y) { y = 0 * y + 2 * v; },
           [](double v, double& y) { y = std::fmax(y, 2 * v); },
           [](double v, double& y) { y = v > 1.5 ? 2 * v : y; }}) {
    const GradCheckReport report = checkWith(kernel);
    CHECK(blames(report, "mine"));
    CHECK(report.findings().unsetOutput.has_value());
  }
}

TEST_CASE("an error in one element of a graph of one op names that op") {
  const std::int64_t count = GENERATE(300, 1000, 30000);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    SameDiff sd;
    const SDVariable x = sd.var("x", NDArray::normal({count}, 1, seed, DataType::Float64));
    const SDVariable factors = factorAt(sd, count, 7, 1.01);
    const auto rule = [&](In g, In v) { return SDVariables{g * exp(v) * factors}; };
    const GradCheckReport report = checkGradients(userOp(x, [](double v) { return std::exp(v); }, rule));
    REQUIRE(blames(report, "mine"));
    CHECK(report.findings().worst.at(0).index == std::vector<std::int64_t>{7});
  }
}

TEST_CASE("a cheap graph is checked element by element, and any graph on request") {
  SameDiff sd;
  const auto checkedOf = [&](std::int64_t count, bool everyElement) {
    const SDVariable x = sd.var("x" + std::to_string(sd.variables().size()), NDArray::normal({count}, 1, 1));
    return checkGradients(sum(square(x)), {}, {.everyElement = everyElement}).findings().checked;
  };
  CHECK(checkedOf(3000, false) == 3000);
  CHECK(checkedOf(6000, false) == 4);
  CHECK(checkedOf(6000, true) == 6000);
}

TEST_CASE("a missing conjugate is not called a wrong sign") {
  SameDiff sd;
  const SDVariable z = sd.var("z", NDArray::of<std::complex<double>>({1}, {{1.5, -0.7}}));
  const GradCheckReport report =
      checkGradients(customGradient("c", z * z, {z}, [&](In g) { return SDVariables{g * 2 * z}; }));
  CHECK(blames(report, "c"));
  CHECK(report.findings().pattern.empty());
}
