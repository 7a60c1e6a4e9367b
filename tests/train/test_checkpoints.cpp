#include <csignal>
#include <thread>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "noisy_model.hpp"
#include "support/files.hpp"
#include "support/named_arrays.hpp"

namespace {

struct Crash {};

Listener crashAfter(std::int64_t step) {
  return afterEachStep([=](Training& training) {
    if (training.stepsDone() > step) throw Crash();
  });
}

pid_t start(std::vector<std::string> arguments) {
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  REQUIRE(posix_spawnp(&child, pointers[0], nullptr, nullptr, pointers.data(), environ) == 0);
  return child;
}

int statusOf(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

std::int64_t stepIn(const std::filesystem::path& checkpoint) {
  return exists(checkpoint) ? loadArray(checkpoint, {{"dodiff/checkpoint/step"}}).item<std::int64_t>() : 0;
}

}  // namespace

TEST_CASE("a process that is killed again and again ends with the bits of an unbroken run") {
  NoisyModel unbroken;
  const History history = unbroken.train({}, 60, 60);

  const Folder folder;
  const std::vector<std::string> command = {RESUMABLE, folder / "checkpoint", folder / "model",
                                            folder / "history.csv"};
  int kills = 0;
  for (std::int64_t step = 0; kills < 6 && step < 200; step = stepIn(folder / "checkpoint"), ++kills) {
    // Most of its time goes on writing checkpoints, so that is where most kills find it.
    const pid_t child = start(command);
    while (stepIn(folder / "checkpoint") < step + 3) {
      REQUIRE(waitpid(child, nullptr, WNOHANG) == 0);
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
    kill(child, SIGKILL);
    REQUIRE(WIFSIGNALED(statusOf(child)));
  }
  CHECK(kills > 1);
  REQUIRE(statusOf(start(command)) == 0);
  CHECK(equal(storedValues(load(folder / "model")), storedValues(unbroken.sd)));
  CHECK(contentOf(folder / "history.csv") == toCsv(history));
}

TEST_CASE("a run that is resumed after any step equals an unbroken one") {
  NoisyModel unbroken;
  const History history = unbroken.train({});
  REQUIRE(history.epochs() < 8);  // it stopped early

  const bool loadsTheGraph = GENERATE(false, true);
  for (std::int64_t step = 1; step < 5 * history.epochs(); step += step < 7 ? 1 : 4) {
    CAPTURE(step);
    const Folder folder;
    const Listener keeper = checkpoints(folder / "checkpoint", {.everySteps = 1});
    CHECK_THROWS_AS(NoisyModel().train({keeper, crashAfter(step)}), Crash);
    NoisyModel resumed;
    if (loadsTheGraph) resumed.sd = load(folder / "checkpoint");
    std::int64_t first = 0;
    CHECK(resumed.train({keeper, afterEachStep([&](Training& run) {
                           first = first == 0 ? run.stepsDone() : first;
                         })}) == history);
    CHECK(first == step + 1);
    CHECK(equal(storedValues(resumed.sd), storedValues(unbroken.sd)));
  }
}

TEST_CASE("a run that was stopped goes on, and one that has finished does not") {
  NoisyModel unbroken;
  const History history = unbroken.train({});
  const Folder folder;
  const Listener keeper = checkpoints(folder / "checkpoint");
  const std::int64_t last = GENERATE(10, 12);
  NoisyModel().train({keeper, afterEachStep([&](Training& run) {
                        if (run.stepsDone() == last) run.stop();
                      })});
  CHECK(stepIn(folder / "checkpoint") == last);
  for (const Listener& second : {keeper, crashAfter(0)}) {
    NoisyModel resumed;
    CHECK(resumed.train(second == keeper ? std::vector{keeper} : std::vector{keeper, second}) == history);
    CHECK(equal(storedValues(resumed.sd), storedValues(unbroken.sd)));
  }
}

TEST_CASE("a checkpoint of another run is refused, and left as it is") {
  const Folder folder;
  const auto path = folder / "checkpoint";
  NoisyModel().train({checkpoints(path)}, 1);
  const std::string saved = contentOf(path);

  NoisyModel model;
  const Arrays start = getWeights(model.sd);
  const Arrays data = NoisyModel::examples(37, 0);
  TrainingConfig config = {.updater = Sgd{.momentum = 0.5}, .batchSize = 4, .listeners = {checkpoints(path)}};
  CHECK(refuses([&] { fit(model.sd, data, config); }, "it is of a run with batchSize 8, not 4"));
  config.batchSize = 8;
  CHECK(refuses([&] { fit(model.sd, NoisyModel::examples(37, 5), config); }, "dataChecksum"));
  config.validation = NoisyModel::examples(10, 2);
  CHECK(refuses([&] { fit(model.sd, data, config); }, "other metrics or validation"));
  config.metrics = {{"accuracy", model.sd.getVariable("accuracy")}};
  CHECK(refuses([&] { fit(model.sd, data, config); }, R"(missing: "out/w/sgd/velocity")"));
  CHECK(refuses([&] { fit(model.sd, data, config); }, "To start anew, remove the file"));
  CHECK(equal(getWeights(model.sd), start));
  CHECK(contentOf(path) == saved);

  config.listeners = {checkpoints(path, {.resume = false})};
  fit(model.sd, data, config);
  CHECK(contentOf(path) != saved);

  save(model.sd, path);
  CHECK(refuses([&] { NoisyModel().train({checkpoints(path)}); }, "a saved model, not a checkpoint"));
  CHECK(refuses([&] { NoisyModel().train({checkpoints(folder / "no/folder"), crashAfter(0)}); },
                "No such file"));
}

TEST_CASE("a version 1 checkpoint opens, and training goes on from it") {
  const Folder folder;
  copy_file(std::filesystem::path("fixtures/saved/v1_checkpoint.safetensors"), folder / "checkpoint");
  REQUIRE(stepIn(folder / "checkpoint") == 7);
  NoisyModel unbroken;
  NoisyModel resumed;
  resumed.sd = load(folder / "checkpoint");
  const History history = resumed.train({checkpoints(folder / "checkpoint")}, 3);
  // Its first steps were taken on another processor.
  CHECK(near(doubles(history["loss"]), doubles(unbroken.train({}, 3)["loss"]), 1e-3));
}

// Run by name for a new version of the format. The files of earlier versions stay as they are.
TEST_CASE("write a checkpoint", "[.]") {
  const Listener keeper = checkpoints("checkpoint.safetensors", {.everySteps = 1, .resume = false});
  CHECK_THROWS_AS(NoisyModel().train({keeper, crashAfter(7)}), Crash);
}
