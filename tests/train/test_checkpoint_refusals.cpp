// A checkpoint is taken up by the run that wrote it, however its graph is spelled, and by no other.

#include <cmath>

#include "noisy_model.hpp"
#include "support/files.hpp"
#include "support/named_arrays.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;
using Activation = std::function<SDVariable(In)>;

/// A program that is run again and again with one checkpoint, and may be changed in between.
struct Program {
  void build() {
    sd = SameDiff();
    const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 2});
    const SDVariable scale = sd.placeHolder("scale", DataType::Float64, {});
    const SDVariable fixed = sd.var("fixed", NDArray::scalar(frozenValue));
    if (freezes) sd.convertToConstant(fixed);
    config.loss =
        mean(square(layers::dense(activation(layers::dense(x * scale * fixed, "hidden", 4)), "out", 1) - 1));
    config.listeners.insert(config.listeners.begin(), checkpoints(folder / "checkpoint"));
  }

  History run(const DataSet& data) {
    const std::vector<Listener> others = config.listeners;
    build();
    TrainingConfig used = config;
    config.listeners = others;
    return fit(sd, data, used);
  }
  History run() { return run(examples); }

  /// Whether a run is refused, with the ways out, and changes neither the file nor the weights.
  Report refusal(const std::string& cause) {
    const std::string saved = contentOf(folder / "checkpoint");
    const std::string error = errorOf([&] { run(); });
    const Arrays weights = getWeights(sd);
    const std::vector<Listener> others = config.listeners;
    build();
    config.listeners = others;
    const bool isIntact =
        saved == contentOf(folder / "checkpoint") && equal(weights, getWeights(sd)).passed();
    return {isIntact && error.find(cause) != std::string::npos &&
                error.find("To start anew") != std::string::npos,
            error};
  }

  Folder folder;
  SameDiff sd;
  Activation activation = [](In x) { return relu(x); };
  double frozenValue = 1;
  bool freezes = true;
  Arrays examples = {{"x", NDArray::normal({12, 2}, 1, 0).castTo(DataType::Float64)}};
  TrainingConfig config = {
      .updater = Sgd{0.1}, .epochs = 2, .batchSize = 4, .feeds = {{"scale", NDArray::scalar(1.0)}}};
};

struct Source final : DataSource {
  std::int64_t size() const override { return 8; }
  Arrays read(const BatchRequest& request) override {
    const std::uint64_t seed = ignoresSeed ? ++reads : request.seed;
    return {{"x", NDArray::normal({request.examples.size(), 2}, spread, seed).castTo(DataType::Float64)}};
  }

  double spread = 1;
  bool ignoresSeed = false;
  std::uint64_t reads = 0;
};

}  // namespace

TEST_CASE("a checkpoint of another model is refused, with the ops that differ") {
  Program program;
  program.run();
  program.config.epochs = GENERATE(2, 3);
  program.activation = [](In x) { return sigmoid(x); };
  CHECK(program.refusal(R"(it has more of: "relu"; ops that this model has more of: "sigmoid")"));
  program.activation = [](In x) { return relu(x) * 1.0001; };
  CHECK(program.refusal("another model"));
  program.activation = [](In x) { return clip(x, 0, 20); };
  CHECK(program.refusal("another model"));
  program.activation = [](In x) { return straightThrough(relu(x), x); };
  CHECK(program.refusal("another model"));
  program.activation = [](In x) { return dropout(relu(x), 0.5); };
  CHECK(program.refusal("dodiff/runs"));
}

TEST_CASE("a checkpoint is refused for another constant, even one that no batch reaches") {
  Program program;
  program.activation = [](In x) { return clip(x, 0, 1e9); };
  program.run();
  program.activation = [](In x) { return clip(x, 0, 2e9); };
  CHECK(program.refusal("the same ops, but other constants"));
}

TEST_CASE("a checkpoint does not replace weights that were trained otherwise") {
  Program program;
  const auto twoPhases = [&](double firstRate) {
    program.config.listeners = {};
    program.build();
    TrainingConfig first = program.config;
    first.updater = Sgd{firstRate};
    first.listeners = {};
    fit(program.sd, program.examples, first);
    return fit(program.sd, program.examples, program.config);
  };
  const History history = twoPhases(0.1);
  CHECK(twoPhases(0.1) == history);
  CHECK(refuses([&] { twoPhases(0.2); }, "started from other weights"));

  // Other first values lose no training, so they matter only if the run would take no step.
  program.config.epochs = GENERATE(2, 3);
  program.config.listeners = {};
  program.build();
  program.sd.getVariable("out/b").setArray(doubles({5}));
  CHECK(refuses([&] { fit(program.sd, program.examples, program.config); }, "started from other weights")
            .passed() == (program.config.epochs == 2));
}

TEST_CASE("a checkpoint of a model that is spelled otherwise is taken up") {
  Program unbroken;
  unbroken.config.epochs = 3;
  const History history = unbroken.run();
  Program program;
  program.run();
  program.config.epochs = 3;
  program.activation = [](In x) { return where(x > 0, x, 0); };
  CHECK(program.run() == history);
  CHECK(equal(getWeights(program.sd), getWeights(unbroken.sd)));
}

TEST_CASE("a checkpoint is refused once a user's op computes something else") {
  Program program;
  const auto scaledBy = [](double factor) {
    return [=](In x) {
      return userOp(
          x, [=](double v) { return factor * v; }, [=](In g, In) { return SDVariables{factor * g}; });
    };
  };
  program.activation = scaledBy(1);
  const History history = program.run();
  CHECK(program.run() == history);
  program.activation = [&](In x) { return 1 * scaledBy(1)(x); };
  CHECK(program.run() == history);
  program.activation = scaledBy(0.5);
  CHECK(program.refusal("an op of your own has changed"));
}

TEST_CASE("a checkpoint of other feeds, or other frozen weights, is refused") {
  Program program;
  const History history = program.run();
  program.config.feeds["scale"] = NDArray::scalar(2.0);
  CHECK(program.refusal(R"(other feeds: "scale")"));
  program.config.feeds["scale"] = NDArray::scalar(1.0);
  program.frozenValue = 2;
  CHECK(program.refusal(R"(weights that are not trained: "fixed")"));
  program.frozenValue = 1;
  program.freezes = false;
  CHECK(program.refusal(R"(trains other variables. Only there: none. Only here: "fixed")"));
  program.freezes = true;
  CHECK(program.run() == history);
}

TEST_CASE("a feed that a listener changes does not stand in the way of a checkpoint") {
  Program program;
  program.config.listeners = {
      afterEachEpoch([&](Training&) { program.config.feeds.at("scale").values<double>()[0] /= 2; })};
  const History history = program.run();
  program.config.feeds["scale"] = NDArray::scalar(1.0);
  CHECK(program.run() == history);
}

TEST_CASE("a checkpoint of another source is refused, unless the source is random anyway") {
  Program program;
  Source source;
  source.ignoresSeed = GENERATE(false, true);
  const History history = program.run(source);
  CHECK(program.run(source) == history);
  source.spread = 2;
  CHECK(refuses([&] { program.run(source); }, "the first batches of its training source differ").passed() !=
        source.ignoresSeed);
}

TEST_CASE("a finished checkpoint is refused if its updater differs, and an unfinished one takes the change") {
  Program program;
  if (GENERATE(false, true)) {
    program.config.epochs = 50;
    program.config.listeners = {earlyStopping({.monitor = "loss", .patience = 1, .minDelta = 1e9})};
  }
  REQUIRE(program.run().epochs() == 2);
  program.config.updater = Sgd{0.01};
  CHECK(program.refusal("nothing would be trained, but its updater was Sgd{learningRate 0.1,"));
  program.config.updater = Sgd{0.1};
  program.config.minimize.clipNorm = 1;
  CHECK(program.refusal("clipNorm 1"));

  program.config.listeners = {};
  program.config.epochs = 3;
  program.config.updater = Sgd{0};
  CHECK(program.run().epochs() == 3);
}

TEST_CASE("more epochs on a checkpoint whose schedule has ended are refused") {
  Program program;
  program.config.updater = Sgd{.schedule = cosineDecay(6)};
  const History history = program.run();
  CHECK(program.run() == history);
  program.config.epochs = 4;
  CHECK(program.refusal("the schedule has ended"));
  program.config.updater = Sgd{.schedule = cosineDecay(12)};
  program.run();
  CHECK(program.sd.getVariable("out/w/schedule/step").getArr().item<std::int64_t>() == 12);
}

TEST_CASE("a later call of fit does not take a finished checkpoint of an earlier one") {
  Program program;
  program.build();
  const History history = fit(program.sd, program.examples, program.config);
  CHECK(refuses([&] { fit(program.sd, program.examples, program.config); }, "Give each call its own file"));

  SameDiff loaded = load(program.folder / "checkpoint");
  program.config.loss = loaded.getVariable(program.config.loss.name());
  CHECK(fit(loaded, program.examples, program.config) == history);
}

TEST_CASE("a program of two calls resumes in the second to the same bits") {
  const auto run = [](const Folder& folder, std::int64_t lastStep) {
    NoisyModel model;
    const Arrays data = NoisyModel::examples(16, 0);
    fit(model.sd, data, {.epochs = 2, .batchSize = 4, .listeners = {checkpoints(folder / "first")}});
    const Listener stopper = afterEachStep([=](Training& training) {
      if (training.stepsDone() == lastStep) training.stop();
    });
    fit(model.sd, data,
        {.loss = 2 * model.sd.getLossVariables()[0],
         .epochs = 2,
         .batchSize = 4,
         .listeners = {checkpoints(folder / "second"), stopper}});
    return storedValues(model.sd);
  };
  const Folder folder;
  run(folder, 3);
  CHECK(equal(run(folder, -1), run(Folder(), -1)));
  CHECK(equal(run(folder, -1), run(Folder(), -1)));
}

TEST_CASE("a checkpoint of release 0.1 is taken up by the same program, and by no other") {
  const Folder folder;
  const auto path = folder / "checkpoint";
  copy_file(std::filesystem::path("fixtures/saved/v1_checkpoint.safetensors"), path);
  NoisyModel other;
  other.sd.setLossVariables({sqrt(other.sd.getLossVariables()[0])});
  CHECK(refuses([&] { other.train({checkpoints(path)}, 3); }, "it is of another model"));

  std::int64_t first = 0;
  const Listener watcher =
      afterEachStep([&](Training& run) { first = first == 0 ? run.stepsDone() : first; });
  const History history = NoisyModel().train({checkpoints(path), watcher}, 3);
  CHECK(first == 8);
  // Its first steps were taken on another processor.
  CHECK(near(doubles(history["loss"]), doubles(NoisyModel().train({}, 3)["loss"]), 1e-3));
}
