// The workload `transformer` under fit, on one rank and on all, each of one thread. scripts/bench-ranks
// starts it.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>

#include <dodiff/mpi.hpp>
#include <mpi.h>

#include "../transformer.hpp"
#include "traffic.hpp"

namespace {

using namespace dodiff;
using bench::Traffic;
using bench::Transformer;
using Clock = std::chrono::steady_clock;

constexpr std::int64_t steps = 100;
constexpr int turns = 15;

double microsecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

double medianOf(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// A rank that waits here leaves its processor idle.
void meetAsleep() {
  std::array<MPI_Request, 1> request{};
  MPI_Ibarrier(MPI_COMM_WORLD, request.data());
  for (int hasMet = 0; hasMet == 0; std::this_thread::sleep_for(std::chrono::milliseconds(5)))
    PMPI_Testall(1, request.data(), &hasMet, MPI_STATUSES_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
}

struct Run {
  double stepTime;  // in microseconds
  Traffic traffic;
  std::int64_t numbers;
};

/// From the end of the first step, which plans, to the end of the last.
Run trained(const Cluster& cluster, std::int64_t batchSize) {
  bench::Model model;
  const Transformer network(model);
  SameDiff& sd = network.positions.sameDiff();
  Arrays data;
  const auto ids = [&](const std::string& name) {
    data[name] = model.integers({(steps + 1) * batchSize, Transformer::tokens}, Transformer::vocabulary,
                                DataType::Int64);
    return sd.placeHolder(name, DataType::Int64, {-1, Transformer::tokens});
  };
  const SDVariable seen = ids("seen");
  const SDVariable loss = network.loss(seen, reshape(ids("next"), {-1}));

  Run run{};
  Clock::time_point start;
  const auto measure = [&](const Training& training) {
    if (training.stepsDone() == 1) {
      start = Clock::now();
      run.traffic = Traffic::now();
    } else if (training.stepsDone() == steps + 1) {
      run = {microsecondsSince(start) / steps, Traffic::now() - run.traffic, 0};
    }
  };
  fit(sd, data,
      {.loss = loss, .batchSize = batchSize, .listeners = {afterEachStep(measure)}, .cluster = cluster});
  for (const auto& [name, weight] : getWeights(sd)) run.numbers += weight.elementCount();
  return run;
}

/// Of an allReduce with nothing else to do.
double timeOfSum(std::int64_t numbers) {
  SameDiff sd;
  Plan plan = sd.compile({.outputs = {mpi::allReduce(sd.var("x", NDArray::zeros({numbers})))}});
  std::vector<double> times;
  for (int i = 0; i < 200; ++i) {
    const Clock::time_point start = Clock::now();
    plan.run();
    times.push_back(microsecondsSince(start));
  }
  return medianOf(times);
}

}  // namespace

int main() {
  const Cluster world = mpi::world();
  setThreadCount(1);
  std::vector<double> alone, apart, together, ratios;
  Run shared{};
  for (int turn = 0; turn < turns; ++turn) {
    alone.push_back(world.rank() == 0 ? trained({}, Transformer::batch).stepTime : 0);
    meetAsleep();
    shared = trained(world, Transformer::batch);
    together.push_back(shared.stepTime);
    ratios.push_back(alone.back() / together.back());
    apart.push_back(trained({}, Transformer::batch / world.size()).stepTime);
    meetAsleep();
  }
  const double ofAll = timeOfSum(shared.numbers);
  const double ofOne = timeOfSum(1);
  if (world.rank() != 0) return 0;
  const auto each = [](std::int64_t count) { return static_cast<double>(count) / steps; };
  std::printf("a step on one rank: %.0f us\n", medianOf(alone));
  std::printf("a step on %d ranks: %.0f us\n", world.size(), medianOf(together));
  std::printf("ratio: %.2f (from %.2f to %.2f)\n", medianOf(ratios), std::ranges::min(ratios),
              std::ranges::max(ratios));
  std::printf("a step on one rank's share, with no exchange: %.0f us\n", medianOf(apart));
  std::printf("a rank sends in each step: %.0f bytes of sums, %.0f bytes to all others, in %.1f rounds\n",
              each(shared.traffic.summed), each(shared.traffic.shown), each(shared.traffic.waits));
  std::printf("a sum alone: %.0f us for %.0f numbers, %.1f us for one\n", ofAll,
              static_cast<double>(shared.numbers), ofOne);
}
