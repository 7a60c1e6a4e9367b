// A batch norm that is not being trained keeps its running statistics, and normalises by them.

#include <cmath>

#include "noisy_model.hpp"
#include "support/named_arrays.hpp"

TEST_CASE("a batch norm whose gain and bias are not trained keeps its statistics, and uses them") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 1});
  const SDVariable before = sd.var("before", NDArray::scalar(1.0));
  const SDVariable after = sd.var("after", NDArray::scalar(1.0));
  const SDVariable loss = mean(after * layers::batchNorm(before * x, "norm"));
  const SDVariable gain = sd.getVariable("norm/gain");
  const SDVariable bias = sd.getVariable("norm/bias");
  const Arrays data = {{"x", doubles({2, 1}, {3, 5})}};
  const double byStates = 4 / std::sqrt(1 + 1e-5);
  const auto meanAfter = [&](const MinimizeOptions& options) {
    fit(sd, data, {.loss = loss, .updater = Sgd{0}, .minimize = options});
    return sd.getVariable("norm/mean").getArr().toVector<double>()[0];
  };

  CHECK(meanAfter({.variables = {before, after}}) == 0);
  CHECK(equal(sd.getVariable("norm/variance").getArr(), doubles({1})));
  Plan plan = sd.compile(
      {.feeds = data, .outputs = {loss, grad(loss, before)}, .updates = minimize(loss, Sgd{0}, {{after}})});
  plan.run();
  for (const int output : {0, 1}) CHECK(near(plan.output(output), NDArray::scalar(byStates), 1e-15));

  for (const SDVariable& each : {gain, bias}) sd.convertToConstant(each);
  CHECK(meanAfter({}) == 0);
  CHECK(near(evaluateReference({loss}, data, {.training = true})[0], NDArray::scalar(byStates), 1e-15));
  sd.convertToVariable(bias);
  CHECK(meanAfter({}) == 0.4);
}

TEST_CASE("a batch norm with no gain or bias follows the vars before it") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 1});
  const SDVariable before = sd.var("before", NDArray::scalar(1.0));
  const SDVariable after = sd.var("after", NDArray::scalar(1.0));
  const auto normalized = [&](const SDVariable& input, const std::string& name) {
    return batchNorm(input, {}, {}, sd.state(name, doubles({0})), sd.state(name + "/variance", doubles({1})));
  };
  const SDVariable loss = after * (normalized(x, "raw") + normalized(before * x, "inner"));
  fit(sd, {{"x", doubles({2, 1}, {3, 5})}},
      {.loss = loss, .updater = Sgd{0}, .minimize = {.variables = {after}}});
  CHECK(equal(sd.getVariable("raw").getArr(), doubles({0.4})));
  CHECK(equal(sd.getVariable("inner").getArr(), doubles({0})));
}

TEST_CASE("so does a batch norm in a file of release 0.1") {
  SameDiff sd = load("fixtures/saved/v1_checkpoint.safetensors");
  const auto moves = [&](const std::string& trained) {
    const Arrays before = getWeights(sd);
    fit(sd, NoisyModel::examples(8, 0), {.minimize = {.variables = {sd.getVariable(trained)}}});
    return !equal(sd.getVariable("norm/mean").getArr(), before.at("norm/mean")).passed() +
           !equal(sd.getVariable("norm/variance").getArr(), before.at("norm/variance")).passed();
  };
  CHECK(moves("out/w") == 0);
  CHECK(moves("gru/input") == 0);
  CHECK(moves("norm/gain") == 2);
  CHECK(moves("norm/bias") == 2);
}

TEST_CASE("fit takes no step whose running variance would overflow") {
  SameDiff sd;
  const SDVariable loss =
      mean(square(layers::batchNorm(sd.placeHolder("x", DataType::Float32, {-1, 1}), "norm")));
  const Arrays before = getWeights(sd);
  const Arrays data = {{"x", NDArray::of<float>({2, 1}, {-2e19F, 2e19F})}};
  CHECK(refuses([&] { fit(sd, data, {.loss = loss}); }, "the step was not taken"));
  for (const auto& [name, array] : before) CHECK(equal(sd.getVariable(name).getArr(), array));
}
