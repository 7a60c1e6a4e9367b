#include <cmath>

#include "support/support.hpp"

namespace {

using In = const SDVariable&;

SDVariable scalarVar(SameDiff& sd, const std::string& name, double value) {
  return sd.var(name, NDArray::scalar(value));
}

SDVariable robertson(In rates, const NDArray& times, const OdeAttrs& attrs) {
  const auto slope = [&](In, In y) {
    const SDVariable made = rates[0] * y[0] - rates[2] * y[1] * y[2];
    const SDVariable lost = rates[1] * y[1] * y[1];
    return stackAlong({-made, made - lost, lost});
  };
  return solveOde(rates.sameDiff().constant(doubles({1, 0, 0})), times, slope, attrs);
}

}  // namespace

TEST_CASE("an ODE has the values and the derivatives of its closed form, in either direction of time") {
  const bool stiff = GENERATE(false, true);
  const double way = GENERATE(1, -1);
  SameDiff sd;
  const SDVariable rate = scalarVar(sd, "rate", 0.7);
  const SDVariable start = scalarVar(sd, "start", 0.2);
  const SDVariable times = sd.var("times", way * doubles({0.3, 0.3, 0.5, 1.1, 1.1, 2}));
  const SDVariable y =
      solveOde(start, times, [&](In t, In x) { return rate * t * x * (1 - x); }, {1e-10, 1e-12, stiff});
  const SDVariable exact = 1 / (1 + (1 / start - 1) * exp(-rate * (square(times) - square(times[0])) / 2));
  const auto derivatives = [&](In x) {
    const SDVariable loss = sum(square(x) * times);
    const SDVariable slope = grad(loss, rate);
    const SDVariable along = jvp(x, {rate, start, times}, {rate, start, square(times)});
    return evaluate({x, slope, grad(loss, start), grad(loss, times), along, grad(slope, rate),
                     grad(slope, times), jvp(grad(loss, start), {start, times}, {start, times}),
                     grad(along, start), grad(grad(slope, start), rate)});
  };
  const std::vector<NDArray> ours = derivatives(y);
  const std::vector<NDArray> expected = derivatives(exact);
  for (std::size_t i = 0; i < ours.size(); ++i) {
    CAPTURE(i);
    CHECK(near(ours[i], expected[i], 2e-8, 1e-9));
  }
}

TEST_CASE("an ODE's derivatives keep to the tolerance where its state is at rest") {
  const bool stiff = GENERATE(false, true);
  SameDiff sd;
  const SDVariable force = scalarVar(sd, "force", 0);
  const SDVariable start = scalarVar(sd, "start", 0);
  const auto slope = [&](In t, In y) { return force * sin(40 * t) - 2 * y; };
  const SDVariable last = solveOde(start, doubles({0, 3}), slope, {1e-8, 1e-10, stiff})[-1];
  const double ofForce = (2 * std::sin(120) - 40 * std::cos(120) + 40 * std::exp(-6)) / 1604;
  const double scale = GENERATE(1.0, 1e-30);
  CHECK(near(grad(scale * last, force).eval(), NDArray::scalar(scale * ofForce), 1e-6));
  CHECK(near(grad(scale * last, start).eval(), NDArray::scalar(scale * std::exp(-6)), 1e-6));
  CHECK(near(jvp(last, force, scale * onesLike(force)).eval(), NDArray::scalar(scale * ofForce), 1e-6));
}

TEST_CASE("a stiff solve is right between its long steps, and so is its gradient") {
  SameDiff sd;
  const SDVariable speed = scalarVar(sd, "speed", 1);
  const NDArray times = NDArray::linspace(0, 10, 41, DataType::Float64);
  // Prothero and Robinson's equation, whose solution is sin(speed t).
  const auto slope = [&](In t, In y) { return speed * cos(speed * t) - 1e7 * (y - sin(speed * t)); };
  const SDVariable y = solveOde(zerosLike(speed), times, slope, {.stiff = true});
  CHECK(near(y.eval(), sin(speed * times).eval(), 0, 3e-6));
  CHECK(near(grad(y, speed).eval(), grad(sin(speed * times), speed).eval(), 1e-5));
}

TEST_CASE("Robertson's reactions reach the reference values of the Bari test set") {
  SameDiff sd;
  const SDVariable rates = sd.var("rates", doubles({0.04, 3e7, 1e4}));
  const SDVariable last = robertson(rates, doubles({0, 1e11}), {1e-8, 1e-20, true})[-1];
  CHECK(
      near(last.eval(), doubles({0.2083340149701255e-7, 0.8333360770334713e-13, 0.9999999791665050}), 1e-6));
  // By then the first species is k3² / (k1² k2 t), to five digits.
  const NDArray powers = doubles({-2, -1, 2});
  CHECK(near((grad(log(last[0]), rates) * rates).eval(), powers, 1e-4));
  CHECK(near((jacobian(log(last), rates)[0] * rates).eval(), powers, 1e-4));
  CHECK(
      refuses([&] { robertson(rates, doubles({0, 1e4}), {}).eval(); }, "if the system is stiff, set stiff"));
}

TEST_CASE("Robertson's rates are recovered from a stiff solve") {
  SameDiff sd;
  const NDArray truth = doubles({0.04, 3e7, 1e4});
  const NDArray times = doubles({0, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100, 1e3, 1e4, 1e5});
  const NDArray seen = robertson(sd.constant(truth), times, {1e-11, 1e-16, true}).eval();
  const SDVariable rates = sd.var("rates", doubles({1, 1e6, 1e3}));
  const SDVariable residuals = (robertson(rates, times, {.stiff = true}) - seen) * doubles({1, 1e4, 1});
  CHECK(fitLeastSquares(residuals, {}, {.bounds = {{rates, 0}}}).converged);
  CHECK(near(rates.getArr(), truth, 1e-4));
}

TEST_CASE("an ODE passes the gradient checker at order 2") {
  SameDiff sd;
  const SDVariable rates = sd.var("rates", doubles({1.5, 0.8}));
  const auto slope = [&](In t, In y) {
    return stackAlong({y[1], -rates[0] * sin(y[0]) - rates[1] * t * y[1]});
  };
  const SDVariable y = solveOde(sd.var("start", doubles({1, 0.2})),
                                sd.var("times", doubles({0.1, 0.25, 0.4})), slope, {1e-10, 1e-11});
  CHECK(checkGradients(y, {}, {.order = 2}));
}

TEST_CASE("a stiff solve passes the gradient checker at order 2") {
  SameDiff sd;
  const SDVariable rate = scalarVar(sd, "rate", 0.7);
  const auto slope = [&](In t, In y) { return t - rate * y * y; };
  CHECK(checkGradients(solveOde(scalarVar(sd, "start", 1), doubles({0, 0.1}), slope, {1e-10, 1e-11, true}),
                       {}, {.order = 2}));
}

TEST_CASE("a long solve's gradient has room for far fewer states than it takes steps") {
  constexpr std::int64_t count = 100;
  SameDiff sd;
  const SDVariable pitch = sd.var("pitch", NDArray::linspace(1, 2, count, DataType::Float64));
  const auto slope = [&](In, In y) { return stackAlong({pitch * y[1], -pitch * y[0]}); };
  const SDVariable start = stackAlong({zerosLike(pitch), onesLike(pitch)});
  const SDVariable last = solveOde(start, doubles({0, 200}), slope, {1e-9, 1e-9})[{-1, 0}];
  Plan plan = sd.compile({.outputs = {grad(last, pitch)}});
  plan.run();
  CHECK(near(plan.output(0), (200 * cos(200 * pitch)).eval(), 0, 200 * 1e-6));
  CHECK(plan.describe().arenaBytes < 1500 * 2 * count * sizeof(double));  // where it takes some 5,000 steps
}

TEST_CASE(
    "a network in Float32 is the slope of a batch of any size, and a root may be found through an ODE") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 3});
  const auto slope = [](In, In y) { return layers::dense(y, "field", 3, {.bias = false}); };
  const SDVariable y = solveOde(x, NDArray::linspace(0, 1, 2), slope)[-1];
  const SDVariable w = sd.variables(VariableType::Variable).front();
  const SDVariable exact = matmul(x, matrixExp(w));
  const Arrays feeds = {{"x", NDArray::normal({5, 3}, 1, 0)}};
  CHECK(near(y.eval(feeds), exact.eval(feeds), 1e-5, 1e-5));
  CHECK(near(grad(square(y), w).eval(feeds), grad(square(exact), w).eval(feeds), 1e-4, 1e-4));

  // The rate at which 1 has decayed to a half by this time.
  const SDVariable time = scalarVar(sd, "time", 2);
  const SDVariable rate = findRoot(onesLike(time), [&](In k) {
    return solveOde(onesLike(k), time * doubles({0, 1}), [&](In, In z) { return -k * z; },
                    {1e-10, 1e-12})[-1] -
           0.5;
  });
  CHECK(near(grad(rate, time).eval(), NDArray::scalar(-std::log(2) / 4), 1e-8));
}

TEST_CASE("a solve that cannot go on says where, and why") {
  SameDiff sd;
  const SDVariable one = scalarVar(sd, "one", 1);
  const bool stiff = GENERATE(false, true);
  const auto fails = [&](const NDArray& times, SDVariable (*slope)(In, In), const std::string& text) {
    return refuses([&] { solveOde(one, times, slope, {.stiff = stiff, .maxSteps = 5000}).eval(); }, text);
  };
  const auto squared = [](In, In y) { return y * y; };
  CHECK(fails(doubles({0, 2}), squared, "solveOde: its step collapsed at t = "));
  CHECK(fails(doubles({0, -3}), [](In t, In) { return sqrt(2 + t); }, "collapsed at t = -2;"));
  CHECK(fails(doubles({0, 1e6}), [](In t, In) { return sin(t); }, "its 5000 steps came only to t = "));
  CHECK(fails(doubles({0, 0.2, 0.1}), squared, "must all rise or all fall"));
  CHECK(fails(doubles({0, notANumber}), squared, "must be finite"));
  CHECK(fails(doubles({0}, {}), squared, "is empty"));
  CHECK(fails(NDArray::linspace(0, 1, 2), squared, "Float32"));
  CHECK(fails(doubles({0, 1}), [](In, In y) { return expandDims(y, 0); }, "the slope"));
  CHECK(refuses([&] { solveOde(one, doubles({0, 1}), squared, {.relativeTolerance = 1e-20}); },
                "relativeTolerance must be"));
  CHECK(gives(solveOde(one, doubles({5}), squared), doubles({1})));
  CHECK(gives(grad(solveOde(one, doubles({5, 5}), squared), one), NDArray::scalar(2.0)));
}

TEST_CASE("a pulse after a long rest is not stepped over") {
  SameDiff sd;
  const SDVariable dose = scalarVar(sd, "dose", 1);
  const double width = GENERATE(1.0, 0.01);
  const auto slope = [&](In t, In y) { return where(logicalAnd(t > 8, t < 8 + width), dose, 0) - 0.1 * y; };
  OdeAttrs attrs{1e-8, 1e-11};
  if (width < 1) attrs.longestStep = width;
  const SDVariable last = solveOde(zerosLike(dose), doubles({0, 24}), slope, attrs)[-1];
  const NDArray exact = NDArray::scalar(10 * std::expm1(0.1 * width) * std::exp(-1.6));
  for (In each : {last, grad(last, dose), jvp(last, dose, onesLike(dose))})
    CHECK(near(each.eval(), exact, 1e-5));
}

TEST_CASE("a large term of the loss does not loosen the gradient of a small one") {
  SameDiff sd;
  const SDVariable force = scalarVar(sd, "force", 0);
  const auto slope = [&](In t, In y) { return stackAlong({zerosLike(t), force * sin(40 * t) - 2 * y[1]}); };
  const SDVariable last =
      solveOde(sd.constant(doubles({1e9, 0})), doubles({0, 3}), slope, {.longestStep = 3})[-1];
  CHECK(near(grad(last, force).eval(),
             NDArray::scalar((2 * std::sin(120) - 40 * std::cos(120) + 40 * std::exp(-6)) / 1604), 1e-3));
}
