#include <cmath>

#include "support/support.hpp"

namespace {

void step(SameDiff& sd, const std::vector<Update>& updates, int steps = 1) {
  Plan plan = sd.compile({.updates = updates});
  for (int i = 0; i < steps; ++i) plan.run();
}

/// Algorithm 1 of Kingma and Ba on the loss w^2.
double adamOnSquare(double w, const Adam& adam, int steps) {
  double m = 0;
  double v = 0;
  for (int t = 1; t <= steps; ++t) {
    const double g = 2 * w;
    m = adam.beta1 * m + (1 - adam.beta1) * g;
    v = adam.beta2 * v + (1 - adam.beta2) * g * g;
    w -= adam.learningRate * (m / (1 - std::pow(adam.beta1, t))) /
         (std::sqrt(v / (1 - std::pow(adam.beta2, t))) + adam.epsilon);
  }
  return w;
}

}  // namespace

TEST_CASE("SGD steps against the gradient, in the vars that the loss depends on") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, -2}));
  const SDVariable frozen = sd.var("frozen", NDArray::scalar(1.0));
  const SDVariable loss = square(w) * stopGradient(frozen) * sd.state("scale", NDArray::scalar(1.0));
  const std::vector<Update> updates = minimize(loss, Sgd{0.25});
  CHECK(updates.size() == 1);
  step(sd, updates, 2);
  CHECK(equal(w.getArr(), doubles({0.25, -0.5})));
}

TEST_CASE("Adam takes the published algorithm's steps, and a second call goes on from the first") {
  const Adam adam = GENERATE(Adam{}, Adam{.learningRate = 0.1, .beta1 = 0, .beta2 = 0.5, .epsilon = 0.01});
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, -3, 0}).castTo(type));
  const SDVariable loss = sum(square(w));
  step(sd, minimize(loss, adam), 3);
  step(sd, minimize(loss, adam), 4);
  const NDArray expected = doubles({adamOnSquare(1, adam, 7), adamOnSquare(-3, adam, 7), 0}).castTo(type);
  CHECK(near(w.getArr(), expected, type == DataType::Float32 ? 1e-6 : 1e-14));
  CHECK(sd.getVariable("w/adam/step").getArr().item<std::int64_t>() == 7);
}

TEST_CASE("Adam takes a complex var as two real ones") {
  SameDiff sd;
  const SDVariable z = sd.var("z", NDArray::scalar(std::complex<double>(1, -3)));
  const Adam adam{0.1};
  step(sd, minimize(real(z * conj(z)), adam), 5);
  CHECK(near(z.getArr(), NDArray::scalar(std::complex(adamOnSquare(1, adam, 5), adamOnSquare(-3, adam, 5))),
             1e-14));
}

TEST_CASE("options choose the vars to train") {
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::scalar(1.0));
  const SDVariable b = sd.var("b", NDArray::scalar(2.0));
  step(sd, minimize(a * b, Sgd{1}, {.variables = {b}}));
  CHECK(a.getArr().item<double>() == 1);
  CHECK(b.getArr().item<double>() == 1);
}

TEST_CASE("a list of variables that is empty chooses none") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(2.0));
  const SDVariables none;
  CHECK(refuses([&] { minimize(w * w, Sgd{1}, {.variables = none}); }, "to train is empty"));
  CHECK(refuses([&] { fitLbfgs(w * w, {}, {.variables = none}); }, "to train is empty"));
  CHECK(refuses([&] { checkGradients(w * w, {}, {.variables = none}); }, "to check is empty"));
  step(sd, minimize(3 * w, Sgd{1}, {.l2 = 10, .regularized = none}));
  CHECK(w.getArr().item<double>() == -1);
}

TEST_CASE("minimize refuses what cannot be trained, and adds nothing") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(1.0));
  const SDVariable constant = sd.constant(NDArray::scalar(1.0));
  const SDVariable positive = w > 0;
  sd.state("w/adam/v", NDArray());
  const std::string before = sd.summary();
  CHECK(refuses([&] { minimize(constant, {}); }, "nothing to train"));
  CHECK(refuses([&] { minimize(positive, {}); }, "is Bool"));
  CHECK(refuses([&] { minimize(w, {.learningRate = -1}); }, "learningRate must be finite and at least 0"));
  CHECK(refuses([&] { minimize(w, Sgd{notANumber}); }, "learningRate"));
  CHECK(refuses([&] { minimize(w, {.beta2 = 1}); }, "beta2 must be at least 0 and below 1"));
  CHECK(refuses([&] { minimize(w, Sgd{}, {{constant}}); }, "is not a var"));
  CHECK(refuses([&] { minimize(w, Sgd{}, {{w, w}}); }, "twice"));
  CHECK(refuses([&] { minimize(w, Adam{}); }, R"("w/adam/v" is not a state of type Float64 [])"));
  CHECK(sd.summary() == before);
}

TEST_CASE("Adam's moments decay to zero, and do not stick among the subnormal numbers") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(1.0F));
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {});
  Plan step = sd.compile({.feeds = {{"x", NDArray::scalar(1.0F)}}, .updates = minimize(w * x, Adam{})});
  step.run();
  step.bind("x", NDArray::scalar(0.0F));
  for (int i = 0; i < 1000; ++i) step.run();  // 0.9^1000 is 2e-46
  CHECK(sd.getVariable("w/adam/m").getArr().item<float>() == 0);
}
