// one_rank WHAT: the processes that test_whole_runs.cpp starts. Rank 0 saves the weights that it ends with.

#include <csignal>
#include <iostream>

#include <dodiff/mpi.hpp>
#include <mpi.h>

#include "train/split_models.hpp"

namespace {

/// The study's arrays.
struct Source final : DataSource {
  explicit Source(Arrays all) : arrays(std::move(all)) {}

  std::int64_t size() const override { return arrays.begin()->second.shape()[0]; }
  Arrays read(const BatchRequest& request) override {
    const NDArray rows =
        NDArray::of({request.examples.size()}, std::vector(request.examples.begin(), request.examples.end()));
    Arrays batch;
    for (const auto& [name, array] : arrays)
      batch[name] = compute([](const auto& x, const auto& at) { return gather(x, at); }, array, rows);
    return batch;
  }

  Arrays arrays;
};

void train(const std::string& what) {
  const Cluster world = what == "alone" ? Cluster() : mpi::world();
  const bool isLast = world.rank() == world.size() - 1;
  Study study(splitModels().at("batch norms"));
  Source data(study.data);
  Source validation(study.validation);
  study.config.validation = validation;
  study.config.epochs = 4;
  study.config.cluster = world;
  study.config.listeners = {progressBar(), afterEachStep([&](Training& run) {
                              if (isLast && run.stepsDone() == 5 && what == "killed") std::raise(SIGKILL);
                              if (isLast && run.stepsDone() == 5 && what == "leaves") std::exit(0);
                            })};
  if (what != "alone") study.config.listeners.push_back(checkpoints("run.safetensors", {.everySteps = 1}));
  fit(study.sd, data, study.config);
  if (world.rank() == 0) saveArrays(getWeights(study.sd), what + ".npz");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string what = argv[1];
  try {
    if (what == "own") MPI_Init(&argc, &argv);
    train(what);
    if (what == "own") MPI_Finalize();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
