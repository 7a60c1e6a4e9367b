// Groups of vars, extra updates, the rate's factor, and reading ahead.

#include <atomic>
#include <thread>

#include "support/files.hpp"
#include "support/named_arrays.hpp"
#include "train/noisy_model.hpp"

namespace {

/// The loss is 3 a + 4 b, and an epoch is one step.
struct Slopes {
  History train() { return fit(sd, {{"x", doubles({1})}}, config); }
  std::vector<double> values() const { return {a.getArr().item<double>(), b.getArr().item<double>()}; }

  SameDiff sd;
  SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  SDVariable a = sd.var("a", NDArray::scalar(0.0));
  SDVariable b = sd.var("b", NDArray::scalar(0.0));
  TrainingConfig config = {.loss = mean(x) * (3 * a + 4 * b), .updater = Sgd{1}};
};

/// Example i is the number i. It gives each batch in the same buffer.
struct Reusing final : DataSource {
  std::int64_t size() const override { return 8; }
  bool readsAhead() const override { return isAhead; }
  Arrays read(const BatchRequest& request) override {
    if (std::this_thread::get_id() != owner) ++readsElsewhere;
    if (++reads == failsAt) throw Error("no such batch");
    isReading = true;
    std::ranges::copy(request.examples, buffer.values<double>().begin());
    buffer.values<double>()[0] += static_cast<double>(request.seed % 7);
    std::this_thread::yield();
    isReading = false;
    return {{"x", buffer}};
  }

  bool isAhead = true;
  int failsAt = 0, reads = 0, readsElsewhere = 0;
  std::atomic<bool> isReading = false;
  std::thread::id owner = std::this_thread::get_id();
  NDArray buffer = doubles({0, 0});
};

}  // namespace

TEST_CASE("a group has its own updater or rate, and clipping takes the norm of all") {
  Slopes model;
  model.config.minimize = {.clipNorm = 2.5, .groups = {{.variables = {model.b}, .learningRate = 0.25}}};
  model.train();
  CHECK(near(doubles(model.values()), doubles({-1.5, -0.5}), 1e-6));

  // Adam's first step is its rate.
  Slopes other;
  const MinimizeOptions options{.groups = {{{other.a}, Adam{.learningRate = 7, .schedule = warmUp(4)}, 2}}};
  other.sd.compile({.feeds = {{"x", doubles({1})}}, .updates = minimize(other.config.loss, Sgd{1}, options)})
      .run();
  CHECK(near(doubles(other.values()), doubles({-0.5, -4}), 1e-6));
  CHECK(!other.sd.hasVariable("b/adam/m"));
}

TEST_CASE("training goes on while any group's schedule does") {
  Slopes model;
  model.config.updater = Sgd{.learningRate = 1, .schedule = cosineDecay(1)};
  model.config.minimize.groups = {{{model.b}, Sgd{.learningRate = 1, .schedule = cosineDecay(2)}}};
  model.train();
  model.train();
  CHECK(near(doubles(model.values()), doubles({-3, -6}), 1e-12));
  CHECK(refuses([&] { model.train(); }, "the schedule has ended"));
}

TEST_CASE("a bad group is refused") {
  Slopes model;
  const auto refusal = [&](const MinimizeOptions& options, const std::string& text) {
    model.config.minimize = options;
    return refuses([&] { model.train(); }, text);
  };
  CHECK(refusal({.groups = {{{model.a}}, {{model.b, model.a}}}}, "\"a\" is in the groups twice"));
  CHECK(refusal({.variables = {model.a}, .groups = {{{model.b}}}}, "not a var that is trained"));
  CHECK(refusal({.groups = {UpdaterGroup()}}, "has no variables"));
  CHECK(refusal({.groups = {{.variables = {model.a}, .learningRate = -1}}}, "learningRate"));
}

TEST_CASE("extra updates read the values from before each step, and fail with it") {
  Slopes model;
  const SDVariable average = model.sd.state("average", NDArray::scalar(0.0));
  model.config.updates = {{average, 0.5 * average + 0.5 * model.a}};
  model.config.epochs = 3;
  model.train();
  CHECK(average.getArr().item<double>() == 0.25 * -3 + 0.5 * -6);

  model.config.accumulate = GENERATE(1, 2);
  const Arrays before = getWeights(model.sd);
  model.config.updates = {{average, log(model.a)}};
  CHECK(refuses([&] { model.train(); }, "first made by op log"));
  CHECK(equal(getWeights(model.sd), before));
  model.config.updates = {{average, model.sd.constant(doubles({1, 2}))}};
  CHECK(refuses([&] { model.train(); }, "an update gives \"average\""));
  model.config.updates = {{model.a, average}};
  CHECK(refuses([&] { model.train(); }, "as the updater does"));
}

TEST_CASE("reduceOnPlateau lowers all rates when its patience ends, but not while it cools down") {
  Slopes model;
  model.config.metrics = {{"flat", mean(model.x)}};
  model.config.epochs = 10;
  model.config.minimize.groups = {{.variables = {model.b}, .learningRate = 2}};
  std::vector<double> factors;
  model.config.listeners = {afterEachStep([&](Training& run) { factors.push_back(run.rateFactor()); }),
                            reduceOnPlateau({.monitor = "flat",
                                             .maximize = true,
                                             .patience = 2,
                                             .factor = 0.5,
                                             .leastFactor = 0.1875,
                                             .cooldown = 1})};
  model.train();
  CHECK(factors == std::vector<double>{1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.1875});
  CHECK(model.values() == std::vector{-3 * 5.4375, -8 * 5.4375});

  CHECK(refuses([] { reduceOnPlateau({.factor = 1}); }, "factor must be above 0 and below 1"));
  CHECK(refuses([] { reduceOnPlateau({.monitor = "accuracy"}); }, "set maximize"));
}

TEST_CASE("a source that allows it is read ahead, to the same bits, and never beside a listener") {
  const auto run = [](Reusing& source, std::int64_t& steps) {
    SameDiff sd;
    const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
    const SDVariable y = sin(x * sd.var("w", NDArray::scalar(0.5)));
    const auto look = [&](Training& training) {
      CHECK(!source.isReading);
      steps = training.stepsDone();
    };
    fit(sd, source,
        {.loss = mean(y),
         .epochs = 3,
         .batchSize = 2,
         .validation = source,
         .listeners = {afterEachStep(look)}});
    return predict(y, source, {.batchSize = 2});
  };
  std::int64_t steps = 0;
  Reusing ahead;
  Reusing plain;
  plain.isAhead = false;
  CHECK(equal(run(ahead, steps), run(plain, steps)));
  CHECK(ahead.reads == plain.reads);
  CHECK(ahead.readsElsewhere == 7 * 3);  // all but the first of each pass
  CHECK(plain.readsElsewhere == 0);

  Reusing failing;
  failing.failsAt = 3;
  CHECK(refuses([&] { run(failing, steps); }, "epoch 1, batch 3: no such batch"));
  CHECK(steps == 2);
}

TEST_CASE("with all of these, a run resumes to the same bits from any step") {
  const std::int64_t parts = GENERATE(1, 2);
  const auto run = [&](std::vector<Listener> listeners) {
    NoisyModel model;
    const SDVariable w = model.sd.getVariable("out/w");
    const SDVariable average = model.sd.state("out/average", w.getArr());
    listeners.push_back(reduceOnPlateau({.patience = 1, .factor = 0.5, .cooldown = 1}));
    listeners.push_back(afterEachEpoch([&](Training& training) {
      model.sd.getVariable("factor").setArray(NDArray::scalar(training.rateFactor()));
    }));
    model.sd.state("factor", NDArray::scalar(1.0));
    fit(model.sd, NoisyModel::examples(37, 0),
        {.updater = Adam{0.1},
         .minimize = {.groups = {{{w}, Sgd{.momentum = 0.9, .schedule = cosineDecay(50)}}}},
         .epochs = 6,
         .batchSize = 16 / parts,
         .validation = NoisyModel::examples(10, 2),
         .listeners = listeners,
         .updates = {{average, 0.9 * average + 0.1 * w}},
         .accumulate = parts});
    return storedValues(model.sd);
  };
  const Arrays expected = run({});
  CHECK(expected.at("factor").item<double>() < 0.5);
  for (std::int64_t step = 1; step < 18; ++step) {
    const Folder folder;
    const Listener keeper = checkpoints(folder / "run.safetensors");
    run({keeper, afterEachStep([=](Training& training) {
           if (training.stepsDone() == step) training.stop();
         })});
    CHECK(equal(run({keeper}), expected));
  }
}
