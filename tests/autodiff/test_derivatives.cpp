#include <cmath>

#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

}  // namespace

TEST_CASE("jvp is the derivative along a tangent") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable tangent = sd.constant(doubles({10, -1}));
  CHECK(gives(jvp(x * x * sum(x), x, tangent), doubles({69, 24})));  // 2 x t sum(x) + x^2 sum(t)
  CHECK(gives(jvp(stopGradient(x), x, tangent), doubles({0, 0})));
  CHECK(refuses([&] { jvp(x, x, sum(x)); }, "tangent"));

  const SDVariable z = sd.var("z", NDArray::scalar(std::complex<double>(1, 2)));
  const SDVariable i = sd.constant(NDArray::scalar(std::complex<double>(0, 1)));
  CHECK(gives(jvp(z * z, z, i), NDArray::scalar(std::complex<double>(-4, 2))));
}

TEST_CASE("jvp names an op whose rule is not linear in its gradient") {
  const std::vector<UserOp::Rule> rules = {
      [](In g, In) { return SDVariables{tanh(g)}; },
      [](In g, In) { return SDVariables{g * g}; },
      [](In g, In) { return SDVariables{minimum(g, 1)}; },
      [](In g, In) { return SDVariables{sign(g)}; },
      [](In g, In) { return SDVariables{where(g > 0, g, 0)}; },
  };
  for (const UserOp::Rule& rule : rules) {
    SameDiff sd;
    const SDVariable x = sd.var("x", doubles({1, 2}));
    const SDVariable y = exp(userOp(square(x), cube, rule));
    CHECK(refuses([&] { jvp(y, x, x); }, R"(the rule of op mine, which made "mine", is not linear)"));
    const SDVariable clipped = exp(customGradient("clipped", x, {x}, [&](In g) { return rule(g, x); }));
    CHECK(refuses([&] { jvp(clipped, x, x); }, "the rule of op clipped"));
  }
}

TEST_CASE("a custom gradient replaces the ops' own, and can be differentiated") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 1000}));
  int calls = 0;
  const SDVariable y = customGradient("log1pexp", log(1 + exp(x)), {x},
                                      [&](In g) { return ++calls, SDVariables{g * sigmoid(x)}; });
  CHECK(y.creator()->opName() == "log1pexp");
  CHECK(gives(grad(y, x), doubles({0.5, 1})));
  CHECK(gives(grad(grad(y, x), x), doubles({0.25, 0})));
  CHECK(calls == 1);

  const SDVariable one = sd.var("one", NDArray::scalar(1.0));
  const SDVariable doubling =
      customGradient("doubling", one, {one}, [](In g, In result) { return SDVariables{2 * g * result}; });
  CHECK(gives(grad(grad(grad(doubling, one), one), one), NDArray::scalar(8.0)));

  CHECK(refuses([&] { customGradient("bad", x, {x, x}, [](In g) { return SDVariables{g}; }); },
                "1 gradients for 2 inputs"));
  CHECK(refuses([&] { customGradient("bad", x, {x}, [](In g) { return SDVariables{sum(g)}; }); },
                "must have shape [2]"));
}

TEST_CASE("a custom gradient inside a loop may use what the loop does not") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  const SDVariable factor = sd.var("w", NDArray::scalar(1.0)) + 2;
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{
        {customGradient("scaled", carry[0], carry, [&](In g) { return SDVariables{g * factor}; })}};
  };
  const SDVariable slope = grad(scan({x}, {}, step, {.length = 4}).carry[0], x);
  CHECK(gives(slope, NDArray::scalar(81.0)));
  CHECK(gives(grad(slope, sd.getVariable("w")), NDArray::scalar(108.0)));
  CHECK(gives(grad(slope, factor), NDArray::scalar(108.0)));
}

TEST_CASE("the checker names a wrong custom gradient") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.5, 2}));
  const SDVariable h = tanh(x);
  const auto withSlope = [&](double factor) {
    return exp(customGradient("squared", h * h, {h}, [&](In g) { return SDVariables{factor * g * h}; }));
  };
  CHECK(checkGradients(withSlope(2), {}, {.order = 2}).passed());
  CHECK(checkGradients(withSlope(2.01)).culprit() == "squared");
}
