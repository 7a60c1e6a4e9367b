// Whose moments and whose schedule a step goes on from.

#include <cmath>

#include "support/files.hpp"
#include "support/named_arrays.hpp"

namespace {

void run(SameDiff& sd, const std::vector<Update>& updates, int steps = 1) {
  Plan plan = sd.compile({.updates = updates});
  for (int i = 0; i < steps; ++i) plan.run();
}

double valueOf(const SameDiff& sd, const std::string& name) {
  return sd.getVariable(name).getArr().toDouble();
}

/// Each step of SGD adds its rate to w.
struct Climb {
  Climb() {
    sd.setLossVariables(
        {-sd.var("w", NDArray::scalar(0.0)) * mean(sd.placeHolder("x", DataType::Float64, {-1}))});
  }

  /// How far w moves.
  double by(const Updater& updater, std::int64_t steps) {
    const double before = valueOf(sd, "w");
    fit(sd, {{"x", doubles({1})}}, {.updater = updater, .epochs = steps});
    return valueOf(sd, "w") - before;
  }

  SameDiff sd;
};

Sgd cosine(std::int64_t steps, double rate = 1) {
  return {.learningRate = rate, .schedule = cosineDecay(steps)};
}

}  // namespace

TEST_CASE("optimisers of different losses keep their own moments, unless a name joins them") {
  const auto after100Rounds = [](const std::string& name) {
    SameDiff sd;
    const SDVariable w = sd.var("w", NDArray::scalar(0.0));
    Plan down = sd.compile({.updates = minimize(100 * w, Adam{0.1}, {.name = name})});
    Plan up = sd.compile({.updates = minimize(-w, Adam{0.1}, {.name = name})});
    for (int round = 0; round < 100; ++round) {
      down.run();
      up.run();
    }
    return std::pair(valueOf(sd, "w"), valueOf(sd, name.empty() ? "w/2/adam/step" : "w/both/adam/step"));
  };
  CHECK(std::abs(after100Rounds("").first) < 1e-6);
  CHECK(after100Rounds("").second == 100);
  CHECK(after100Rounds("both").first < -10);
  CHECK(after100Rounds("both").second == 200);
}

TEST_CASE("the same loss finds its states again, when it is built anew or loaded") {
  SameDiff sd;
  const auto lossOf = [](const SameDiff& graph, double factor) {
    return factor * square(dropout(graph.getVariable("w"), 0.1));
  };
  sd.var("w", doubles({1, 2}));
  run(sd, minimize(lossOf(sd, 1), Adam{}), 2);
  run(sd, minimize(lossOf(sd, 2), Adam{}), 5);
  run(sd, minimize(lossOf(sd, 1), Adam{}, {.name = "apart"}), 7);
  const Folder folder;
  save(sd, folder / "model");
  SameDiff loaded = load(folder / "model");
  run(loaded, minimize(lossOf(loaded, 2), Adam{}));
  run(loaded, minimize(sum(lossOf(loaded, 1)), Adam{0.5}));
  CHECK(valueOf(loaded, "w/adam/step") == 3);
  CHECK(valueOf(loaded, "w/2/adam/step") == 6);
  CHECK(valueOf(loaded, "w/apart/adam/step") == 7);
  CHECK(getWeights(loaded).size() == 1);
}

TEST_CASE("gradients of one's own that differ keep their own moments") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(1.0));
  for (const double factor : {2, 3, 2}) run(sd, applyGradients({factor * w}, Adam{}, {.variables = {w}}));
  CHECK(valueOf(sd, "w/adam/step") == 2);
  CHECK(valueOf(sd, "w/2/adam/step") == 1);
}

TEST_CASE("another schedule or updater starts from its own step 0, and a spent one is an error") {
  // Half a cosine wave of n steps has shares that add up to (n + 1) / 2.
  Climb model;
  CHECK(std::abs(model.by(cosine(4), 2) + model.by(cosine(4), 4) - 2.5) < 1e-14);
  if (GENERATE(false, true)) {
    const Folder folder;
    save(model.sd, folder / "model");
    model.sd = load(folder / "model");
  }
  const Arrays before = storedValues(model.sd);
  CHECK(refuses([&] { model.by(cosine(4), 1); }, "the schedule has ended: after the 6 steps"));
  CHECK(refuses([&] { minimize(model.sd.getLossVariables()[0], cosine(4)); }, "resetUpdaters"));
  CHECK(equal(storedValues(model.sd), before));

  CHECK(std::abs(model.by(cosine(5), 5) - 3) < 1e-14);
  CHECK(std::abs(model.by(cosine(4, 2), 4) - 5) < 1e-14);
  resetUpdaters(model.sd);
  CHECK(std::abs(model.by(cosine(4), 4) - 2.5) < 1e-14);
}

TEST_CASE("fit goes on from its states when only a constant in its loss changes") {
  Climb model;
  const SDVariable loss = model.sd.getLossVariables()[0];
  for (int call = 1; call <= 4; ++call) {
    model.sd.setLossVariables({call * loss});
    CHECK(model.by(Sgd{.learningRate = 1, .schedule = warmUp(4)}, 1) == call * call / 4.0);
  }
  CHECK(model.sd.variables(VariableType::State).size() == 1);
}

TEST_CASE("a schedule that only passes through 0, or ends above it, goes on") {
  Climb model;
  const Sgd cycling{.learningRate = 1, .schedule = [](const SDVariable& step) { return mod(step, 2); }};
  CHECK(model.by(cycling, 2) + model.by(cycling, 2) == 2);
  const Sgd floored{.learningRate = 1, .schedule = cosineDecay(1, 0.25)};
  CHECK(model.by(floored, 2) + model.by(floored, 2) == 1.75);
}

TEST_CASE(
    "the states in a file of release 0.1 go to the first optimiser, but for a count that would end its "
    "schedule") {
  const auto trained = [](std::int64_t steps) {
    SameDiff sd = load("fixtures/saved/v1_checkpoint.safetensors");
    minimize(sd.getLossVariables()[0], AmsGrad{.schedule = cosineDecay(steps)});
    return std::pair(sd.hasVariable("out/w/2/adam/m"), sd.hasVariable("out/w/2/schedule/step"));
  };
  CHECK(trained(100) == std::pair(false, false));
  CHECK(trained(7) == std::pair(false, true));
}

TEST_CASE("a gradient whose square overflows still takes its step") {
  const auto [type, size] =
      GENERATE(std::pair(DataType::Float32, 1e20), std::pair(DataType::Float32, 1e37),
               std::pair(DataType::Float64, 1e160), std::pair(DataType::Float64, 1e307));
  // With no epsilon to speak of, the steps of these do not depend on the scale of the gradients.
  const auto pathOf = [type = type](const Updater& updater, double scale) {
    SameDiff sd;
    const SDVariable w = sd.var("w", NDArray::scalar(1.0).castTo(type));
    const NDArray slope = NDArray::zeros({}, type);
    Plan plan = sd.compile(
        {.feeds = {{"g", slope}}, .updates = minimize(w * sd.placeHolder("g", type, {}), updater)});
    std::vector<double> path;
    for (const double share : {1.0, -3.0, 1e-3, 2.0, 1e-9, 1e-9}) {
      plan.bind("g", NDArray::scalar(share * scale).castTo(type));
      plan.run();
      path.push_back(w.getArr().toDouble());
    }
    return path;
  };
  CAPTURE(size);
  CHECK(std::abs(pathOf(Adam{0.1}, size)[0] - 0.9) < 1e-6);
  for (const Updater& updater : std::vector<Updater>{Adam{0.1}, Adam{.learningRate = 0.1, .beta2 = 0.01},
                                                     AmsGrad{0.1}, AdaGrad{0.1}, RmsProp{}, AdaDelta{}}) {
    CAPTURE(updater.index());
    CHECK(near(doubles(pathOf(updater, size)), doubles(pathOf(updater, 1e12)), 2e-5));
  }
}

TEST_CASE("clipping by norm tames a Float64 gradient whose square overflows") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({0, 0}));
  const double size = GENERATE(1.0, 1e200, 4e307);
  run(sd, minimize(w * sd.constant(doubles({3 * size, -4 * size})), Sgd{1}, {.clipNorm = 1}));
  CHECK(near(w.getArr(), doubles({-0.6, 0.8}), 1e-6));
}

TEST_CASE("a chosen variable that no gradient reaches is an error") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(1.0));
  const SDVariable other = sd.var("other", NDArray::scalar(1.0));
  const std::string cause = R"(to "other", so it would not be trained)";
  for (const SDVariable& loss : {square(w), w * stopGradient(other)}) {
    CHECK(refuses([&] { minimize(loss, Sgd{}, {.variables = {w, other}}); }, cause));
    CHECK(refuses([&] { fitLbfgs(loss, {}, {.variables = {other}}); }, cause));
  }
}
