// What goes wrong on one rank is an error on all, and none waits for ever.

#include "mpi/ranks.hpp"
#include "support/files.hpp"

namespace {

/// Its first step fails in the share of the last rank.
struct Failing : Study {
  explicit Failing(const std::string& model) : Study(splitModels().at(model)) {
    config.shuffle = false;
    onAllRanks(config);
  }

  Report failsWith(const std::string& text) {
    const Arrays before = getWeights(sd);
    Report report = allRefuse([&] { train(); }, text);
    return report ? equal(getWeights(sd), before) : report;
  }
};

struct Broken final : DataSource {
  std::int64_t size() const override { return 12; }
  Arrays read(const BatchRequest& request) override {
    if (isLastRank()) throw Error("the disk is on fire");
    return {{"x", NDArray::zeros({request.examples.size()}, DataType::Float64)}};
  }
};

}  // namespace

TEST_CASE("a bad label or a NaN on one rank is the same error on all, and changes no weight") {
  const std::string model =
      GENERATE("a classifier, with Adam and clipping", "batch norms", "stacked recurrences");
  const std::int64_t parts = GENERATE(1, 2);
  Failing study(model);
  study.config.batchSize /= parts;
  study.config.accumulate = parts;
  std::int64_t& label = study.data.at("labels").values<std::int64_t>()[11];
  label = 3;
  CHECK(study.failsWith("has 3"));
  label = 0;
  if (model == "stacked recurrences") study.data.at("lengths").values<std::int64_t>()[11] = 4;
  NDArray x = study.data.at("x").rows(11, 12);
  x.values<double>()[0] = notANumber;
  CHECK(study.failsWith("\"x\" has NaN"));
  x.values<double>()[0] = 0;
  CHECK(study.train().epochs() == 2);
}

TEST_CASE("so is an error that comes after some buckets have gone") {
  Study study([](Study& s) {
    const SDVariable h = layers::dense(s.input("x", {2}), "first", 400);
    const SDVariable at = s.wholes("at", {1}, 400);
    const SDVariable checked = customGradient("checked", h, {h}, [&](const SDVariable& g) {
      return SDVariables{g + 0 * gatherElements(g, at, 1)};
    });
    s.config.loss = mean(square(layers::dense(layers::dense(checked, "second", 400), "third", 400)));
  });
  onAllRanks(study.config);
  study.config.shuffle = false;
  study.data.at("at").values<std::int64_t>()[11] = 400;
  const Arrays before = getWeights(study.sd);
  CHECK(allRefuse([&] { study.train(); }, "400"));
  CHECK(equal(getWeights(study.sd), before));
}

TEST_CASE("so is one of a source, of validation, of a listener or of a file") {
  SameDiff sd;
  Broken source;
  const SDVariable loss =
      mean(sd.placeHolder("x", DataType::Float64, {-1}) * sd.var("w", NDArray::scalar(1.0)));
  CHECK(allRefuse([&] { fit(sd, source, {.loss = loss, .cluster = mpi::world()}); }, "on fire"));

  Failing study("ignored labels");
  study.validation.at("x").values<double>()[11 * 5] = notANumber;
  CHECK(allRefuse([&] { study.train(); }, "validation after epoch 1, batch 1: the loss is NaN"));

  study.validation = {};
  const Folder folder;
  study.config.listeners = {checkpoints(folder / "none/run.safetensors")};
  CHECK(study.failsWith("run.safetensors"));
  study.config.listeners = {checkpoints(folder.write("run.safetensors", "no checkpoint"))};
  CHECK(study.failsWith("resumeFrom"));
  if (rankCount() == 1) return;

  study.config.listeners = {afterEachEpoch([](Training&) {
    if (isLastRank()) throw std::logic_error("not ours");
  })};
  CHECK(allRefuse([&] { study.train(); }, "rank " + std::to_string(rankCount() - 1) + ": not ours"));
  study.config.listeners = {afterEachStep([](Training& run) {
    if (isLastRank()) run.sameDiff().getVariable("out/b").setArray(doubles({1, 2, 3}));
  })};
  CHECK(allRefuse([&] { study.train(); },
                  "after 1 steps, rank " + std::to_string(rankCount() - 1) + " has other weights"));
}

TEST_CASE("ranks whose models or settings differ are refused at the start") {
  if (rankCount() == 1) return;
  const std::vector<std::pair<std::string, Study::Builder>> differences = {
      {"their model", [](Study& s) { s.config.loss = 2 * s.config.loss; }},
      {"their metrics", [](Study& s) { s.config.metrics.erase("ones"); }},
      {"their updater", [](Study& s) { s.config.updater = Sgd{0.06}; }},
      {"their updater", [](Study& s) { s.config.minimize.clipNorm = 1; }},
      {"their trained vars", [](Study& s) { s.config.minimize.variables = {s.sd.getVariable("out/w")}; }},
      {"their epochs", [](Study& s) { s.config.epochs = 3; }},
      {"their batchSize", [](Study& s) { s.config.batchSize = 6; }},
      {"their accumulate", [](Study& s) { s.config.accumulate = 2; }},
      {"their seed", [](Study& s) { s.config.seed = 1; }},
      {"their dataChecksum", [](Study& s) { s.data.at("x").values<double>()[0] = 7; }},
      {"their weights", [](Study& s) { s.sd.getVariable("out/b").setArray(doubles({1, 2, 3})); }},
      {"epochs must be at least 0", [](Study& s) { s.config.epochs = -1; }},
  };
  for (const auto& [text, change] : differences) {
    Failing study("ignored labels");
    if (isLastRank()) change(study);
    CHECK(study.failsWith(text));
  }
}
