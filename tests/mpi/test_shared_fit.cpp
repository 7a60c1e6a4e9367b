// fit on all ranks, against fit on one.

#include <chrono>
#include <set>
#include <sstream>
#include <thread>

#include "mpi/ranks.hpp"
#include "ranks/traffic.hpp"
#include "support/files.hpp"
#include "support/user_op.hpp"
#include "train/noisy_model.hpp"

namespace {

/// Example i is the number i.
struct Numbers final : DataSource {
  explicit Numbers(std::int64_t examples) : count(examples) {}

  std::int64_t size() const override { return count; }
  bool readsAhead() const override { return true; }
  Arrays read(const BatchRequest& request) override {
    const std::vector<std::int64_t> batch(request.examples.begin(), request.examples.end());
    for (const std::int64_t example : batch) seen += static_cast<char>('a' + example);
    return {{"x", NDArray::of({batch.size()}, batch).castTo(DataType::Float64)}};
  }

  std::int64_t count;
  std::string seen;
};

}  // namespace

TEST_CASE("the ranks take one process's steps, also where a last batch leaves some with nothing") {
  const std::int64_t parts = GENERATE(1, 3);
  for (const auto& [name, build] : splitModels()) {
    INFO(name << " in " << parts << " parts");
    CHECK(trainsAsWhole(build, [&](TrainingConfig& config) {
      onAllRanks(config);
      config.batchSize /= parts;
      config.accumulate = parts;
    }));
  }
}

TEST_CASE("so do they with gradients of several buckets, and fewer examples than ranks") {
  const auto wide = [](Study& s) {
    SDVariable x = s.input("x", {300});
    for (const int width : {500, 200, 300, 300, 1})
      x = tanh(layers::dense(x, "layer" + std::to_string(s.sd.variables().size()), width));
    s.config.loss = mean(square(x - 1));
    s.config.batchSize = 20;  // the last leaves the ranks with unequal numbers of parts
  };
  CHECK(trainsAsWhole(wide, onAllRanks));
  CHECK(trainsAsWhole(wide, [](TrainingConfig& config) {
    onAllRanks(config);
    config.batchSize = 4;
    config.accumulate = 5;
  }));
  const auto single = [](Study& s) {
    splitModels().at("batch norms")(s);
    s.config.batchSize = 1;
  };
  CHECK(trainsAsWhole(single, onAllRanks));
}

TEST_CASE("all ranks hold the same bits, and so does a second run") {
  const auto run = [] {
    NoisyModel model;
    model.cluster = mpi::world();
    const History history = model.train({});
    Arrays values = storedValues(model.sd);
    for (const auto& [name, curve] : history.curves) values[name] = doubles(curve);
    return values;
  };
  const Arrays first = run();
  CHECK(isOfAll(first));
  CHECK(equal(run(), first));
}

TEST_CASE("each rank reads only its share, of the validation data too") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  Numbers training(13);
  Numbers validation(7);
  const History history = fit(sd, training,
                              {.loss = mean(square(x - sd.var("w", NDArray::scalar(0.0)))),
                               .batchSize = 6,
                               .validation = validation,
                               .metrics = {{"mean", x}},
                               .cluster = mpi::world()});
  CHECK(std::abs(history["mean"][0] - 6) < 1e-12);
  CHECK(std::abs(history["validation/mean"][0] - 3) < 1e-12);
  for (const Numbers* source : {&training, &validation}) {
    CHECK(std::ssize(source->seen) == (source->count - 1) / rankCount() + (rank() == 0 ? 1 : 0));
    std::string all;
    for (const std::string& each : fromAll(source->seen)) all += each;
    CHECK(std::ssize(std::set(all.begin(), all.end())) == source->count);
  }
}

TEST_CASE("each rank has its own dropout") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::zeros({1000}, DataType::Float64));
  const SDVariable loss = sum(dropout(sd.placeHolder("x", DataType::Float64, {-1, 1000}) * w, 0.5));
  fit(sd, {{"x", NDArray::full({rankCount(), 1000}, -1, DataType::Float64)}},
      {.loss = loss, .updater = Sgd{0.5}, .cluster = mpi::world()});
  // Each element is now the number of ranks that kept it.
  const std::vector<double> counts = w.getArr().toVector<double>();
  CHECK(std::ssize(std::set(counts.begin(), counts.end())) == rankCount() + 1);
}

TEST_CASE("the last layer's gradient travels before the backward pass reaches the first") {
  if (rankCount() == 1) return;
  const bench::Traffic start = bench::Traffic::now();
  bool hasTravelled = false;
  bool hasWaited = false;
  const auto waitForTraffic = [&](double gradient) {
    for (int i = 0; i < 30'000 && !hasTravelled && !hasWaited; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      hasTravelled = (bench::Traffic::now() - start).summed >= 500 * 500 * 8;
    }
    hasWaited = true;
    return gradient;
  };
  Study study([&](Study& s) {
    const auto waiting = [&](const SDVariables& each) {
      const auto rule = [&](const SDVariable& gradient, const SDVariable&) {
        return SDVariables{userOp(gradient, waitForTraffic)};
      };
      return SDVariables{userOp(each[0], std::identity(), rule)};
    };
    const SDVariable first = vmap({layers::dense(s.input("x", {3}), "first", 500)}, waiting)[0];
    s.config.loss = mean(square(layers::dense(tanh(layers::dense(first, "middle", 500)), "last", 500)));
  });
  fit(study.sd, study.data, {.loss = study.config.loss, .cluster = mpi::world()});
  CHECK(hasTravelled);
}

TEST_CASE("rows of an embedding travel as rows") {
  constexpr std::int64_t rows = 100'000;
  Study study([](Study& s) {
    s.config.loss =
        mean(sin(layers::embedding(s.wholes("ids", {3}, rows), "words", rows, 8, {DataType::Float64})));
  });
  const bench::Traffic start = bench::Traffic::now();
  fit(study.sd, study.data, {.loss = study.config.loss, .cluster = mpi::world()});
  const bench::Traffic traffic = bench::Traffic::now() - start;
  CHECK(traffic.summed + traffic.shown < 25 * 3 * 8 * 8 + 4096);
  CHECK((traffic.shown > 8 * 3 * 8 * 8 || rankCount() == 1));
}

TEST_CASE("rank 0 alone prints and writes, and the others resume from its file") {
  const Folder folder;  // each rank has another
  std::ostringstream printed;
  NoisyModel unbroken;
  unbroken.cluster = mpi::world();
  const History expected = unbroken.train({reduceOnPlateau({.patience = 1})});

  const auto stopper = afterEachStep([](Training& run) {
    if (isLastRank() && run.stepsDone() == 17) run.stop();
  });
  NoisyModel first;
  first.cluster = mpi::world();
  CHECK(first
            .train({reduceOnPlateau({.patience = 1}), progressBar(printed),
                    checkpoints(folder / "run.safetensors"), stopper})
            .epochs() == 3);
  CHECK(printed.str().ends_with("after batch 2 of 5\n") == (rank() == 0));
  CHECK(printed.str().empty() == (rank() != 0));
  CHECK(folder.fileCount() == (rank() == 0 ? 1 : 0));

  NoisyModel second;
  second.cluster = mpi::world();
  std::int64_t steps = 0;
  CHECK(second.train({reduceOnPlateau({.patience = 1}), checkpoints(folder / "run.safetensors"),
                      afterEachStep([&](Training&) { ++steps; })}) == expected);
  CHECK(steps == 5 * expected.epochs() - 17);
  CHECK(equal(storedValues(second.sd), storedValues(unbroken.sd)));
}

TEST_CASE("one rank's listeners may set the rate, and draw random numbers") {
  const auto noisy = [](Study& s) {
    const SDVariable w = s.weight("w", {5});
    const SDVariable noise = randomNormal(w);
    s.config.loss = mean(sin(s.input("x", {5}) * (w + noise)));
    s.config.listeners = {afterEachStep([=](Training& run) {
      if (run.cluster().rank() == 0) noise.eval();
      if (run.cluster().rank() == run.cluster().size() - 1) run.setRateFactor(run.rateFactor() / 2);
    })};
  };
  CHECK(trainsAsWhole(noisy, onAllRanks));
}

TEST_CASE("the ranks of one machine share its processors") {
  CHECK((threadCount() == 1 ||
         threadCount() * rankCount() <= static_cast<int>(std::thread::hardware_concurrency())));
}
