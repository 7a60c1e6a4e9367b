#include <algorithm>

#include "fixtures/fixture_file.hpp"
#include "support/named_arrays.hpp"

namespace {

struct Setting {
  std::string name;
  Updater updater;
  MinimizeOptions options = {};
};

/// As in make_training.py.
struct Problem {
  explicit Problem(DataType type = DataType::Float64)
      : w(sd.var("w", doubles({2, 3}, {1, -2, 0.5, 0, 3, -0.25}).castTo(type))),
        b(sd.var("b", doubles({0.75, -1.5, 2}).castTo(type))) {}

  /// Both variables after each step.
  NDArray pathOf(const std::vector<Update>& updates, int steps) {
    Plan plan = sd.compile({.updates = updates});
    std::vector<double> path;
    for (int step = 0; step < steps; ++step) {
      plan.run();
      for (const SDVariable& each : {w, b})
        std::ranges::copy(each.getArr().castTo(DataType::Float64).toVector<double>(),
                          std::back_inserter(path));
    }
    return doubles({steps, 9}, path);
  }

  SameDiff sd;
  SDVariable w, b;
  SDVariable loss = sum(sin(3 * w + b) + 0.5 * square(w * b));
};

std::vector<Setting> settingsFor(const Problem& problem) {
  const Sgd sgd{0.05};
  return {{"sgd", sgd},
          {"momentum", Sgd{0.05, 0.9}},
          {"nesterov", Sgd{.learningRate = 0.05, .momentum = 0.8, .nesterov = true}},
          {"adam", Adam{}},
          {"adam, set", Adam{0.1, 0.8, 0.9, 0.01}},
          {"adamw", AdamW{0.1}},
          {"adamw, w alone", AdamW{.learningRate = 0.1, .weightDecay = 0.3}, {.regularized = {problem.w}}},
          {"amsgrad", AmsGrad{.learningRate = 0.1, .beta2 = 0.5}},
          {"adagrad", AdaGrad{}},
          {"rmsprop", RmsProp{}},
          {"rmsprop, set", RmsProp{0.02, 0.9, 0.01, 0.5}},
          {"adadelta", AdaDelta{}},
          {"l1", sgd, {.l1 = 0.2}},
          {"l2", Adam{0.1}, {.l2 = 0.3}},
          {"weight decay", Adam{0.1}, {.weightDecay = 0.3}},
          {"clip by value", sgd, {.clipValue = 1.5}},
          {"clip by norm", sgd, {.clipNorm = 6, .l2 = 0.1}},
          {"step decay", Sgd{.learningRate = 0.05, .schedule = stepDecay(5, 0.3)}},
          {"exponential decay", Sgd{.learningRate = 0.05, .schedule = exponentialDecay(2, 0.81)}},
          {"cosine decay", AdamW{.learningRate = 0.1, .schedule = cosineDecay(12, 0.2)}},
          {"warm-up", Sgd{.learningRate = 0.05, .schedule = warmUp(4, cosineDecay(8))}}};
}

double shareAt(const Schedule& schedule, double step) {
  SameDiff sd;
  return schedule(sd.constant(NDArray::scalar(step))).eval().item<double>();
}

}  // namespace

TEST_CASE("each updater, penalty, clip and schedule takes PyTorch's steps") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  std::size_t count = 0;
  for (const Json& each : casesIn("training")) {
    if (!each.contains("path")) continue;
    INFO(each["name"]);
    Problem problem(type);
    const Setting setting = settingsFor(problem).at(count++);
    REQUIRE(setting.name == each["name"].get<std::string>());
    const NDArray path = problem.pathOf(minimize(problem.loss, setting.updater, setting.options), 12);
    CHECK(near(path, arrayOf(each["path"]), 0, type == DataType::Float32 ? 2e-5 : 1e-12));
  }
  CHECK(count == settingsFor(Problem()).size());
}

TEST_CASE("each updater goes on from its states, and anew once they are reset") {
  for (std::size_t i = 0; i < settingsFor(Problem()).size(); ++i) {
    Problem problem;
    const Setting setting = settingsFor(problem)[i];
    INFO(setting.name);
    const auto run = [&](int steps) {
      return problem.pathOf(minimize(problem.loss, setting.updater, setting.options), steps);
    };
    const Arrays start = getWeights(problem.sd);
    const NDArray unbroken = run(8);
    setWeights(problem.sd, start);
    resetUpdaters(problem.sd);
    CHECK(equal(run(3), unbroken.rows(0, 3)));
    CHECK(equal(run(5), unbroken.rows(3, 8)));
  }
}

TEST_CASE("schedules keep their last share, and take a function of the user's") {
  CHECK(shareAt(cosineDecay(10, 0.25), 1000) == 0.25);
  CHECK(shareAt(warmUp(4), 0) == 0.25);
  CHECK(shareAt(warmUp(4), 50) == 1);
  CHECK(shareAt(warmUp(0, stepDecay(1, 0.5)), 2) == 0.25);

  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::scalar(0.0));
  Plan plan =
      sd.compile({.updates = minimize(
                      -w, Sgd{.learningRate = 1, .schedule = [](const SDVariable& step) { return step; }})});
  for (int i = 0; i < 5; ++i) plan.run();
  CHECK(w.getArr().item<double>() == 0 + 1 + 2 + 3 + 4);
}

TEST_CASE("clipping by norm tames a Float32 gradient whose square overflows") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::zeros({2}));
  const SDVariable loss = sum(w * sd.constant(NDArray::of<float>({2}, {3e30F, -4e30F})));
  sd.compile({.updates = minimize(loss, Sgd{1}, {.clipNorm = 1})}).run();
  CHECK(roughly(w.getArr(), NDArray::of<float>({2}, {-0.6F, 0.8F})));
}

TEST_CASE("applyGradients takes gradients of the user's own") {
  Problem problem;
  const SDVariable b = problem.b;
  problem.pathOf(applyGradients({onesLike(b)}, Sgd{0.25}, {.variables = {b}}), 1);
  CHECK(equal(b.getArr(), doubles({0.5, -1.75, 1.75})));
  CHECK(refuses([&] { applyGradients({b, b}, Sgd{}, {{b}}); }, "has 2 for 1"));
  CHECK(refuses([&] { applyGradients({problem.w}, Sgd{}, {{b}}); }, "[2, 3]"));
}

TEST_CASE("settings out of range are refused") {
  const Problem problem;
  const auto refused = [&](const Updater& updater, const MinimizeOptions& options, const std::string& text) {
    return refuses([&] { minimize(problem.loss, updater, options); }, text);
  };
  CHECK(refused(Sgd{.nesterov = true}, {}, "nesterov needs a momentum"));
  CHECK(refused(RmsProp{.decay = 1}, {}, "decay must be"));
  CHECK(refused(AdamW{.weightDecay = -1}, {}, "weightDecay must be"));
  CHECK(refused(Adam{}, {.clipNorm = notANumber}, "clipNorm must be"));
  CHECK(refused(Adam{}, {.regularized = {problem.loss}}, "cannot be regularized"));
  CHECK(refused(Adam{.schedule = [&](const SDVariable&) { return problem.b; }}, {}, "the schedule's result"));
  CHECK(refuses([] { cosineDecay(0); }, "cosineDecay: steps must be at least 1"));
}

TEST_CASE("a frozen var is a constant until it is thawed") {
  Problem problem;
  const NDArray start = problem.w.getArr();
  problem.sd.convertToConstant(problem.w);
  CHECK(problem.w.variableType() == VariableType::Constant);
  CHECK(problem.sd.summary().find("3 trained parameters") != std::string::npos);
  problem.pathOf(minimize(problem.loss, Sgd{}), 2);
  CHECK(equal(problem.w.getArr(), start));
  CHECK(refuses([&] { minimize(problem.loss, Sgd{}, {{problem.w}}); }, "is frozen"));
  CHECK(refuses([&] { problem.sd.compile({.updates = {{problem.w, -problem.w}}}); }, "which is frozen"));

  problem.sd.convertToVariable(problem.w);
  const NDArray expected = (problem.w - 0.5 * grad(problem.loss, problem.w)).eval();
  problem.pathOf(minimize(problem.loss, Sgd{0.5}), 1);
  CHECK(roughly(problem.w.getArr(), expected));
}

TEST_CASE("a constant becomes a var, unless it is part of a loop's body") {
  SameDiff sd;
  const SDVariable outside = sd.constant("outside", NDArray::scalar(2.0));
  const SDVariable y =
      scan({sd.constant(NDArray::scalar(1.0))}, {},
           [&](const SDVariables& carry, const SDVariables&) {
             return Scanned{{carry[0] * outside * sd.constant("inside", NDArray::scalar(1.0))}};
           },
           {.length = 3})
          .carry[0];
  CHECK(y.eval().item<double>() == 8);
  sd.convertToVariable(outside);
  sd.compile({.updates = minimize(y, Sgd{0.25})}).run();  // the slope of x^3 at 2 is 12
  CHECK(y.eval().item<double>() == -1);

  CHECK(refuses([&] { sd.convertToVariable(sd.getVariable("inside")); }, "is part of the body"));
  CHECK(refuses([&] { sd.convertToVariable(sd.constant(NDArray::scalar(1))); }, "is Int32"));
  CHECK(refuses([&] { sd.convertToConstant(y); }, "neither a var nor a constant"));
}
