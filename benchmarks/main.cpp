// dodiff_bench [--inputs=DIR] [Google Benchmark's options]
//
// DIR/WORKLOAD/ holds a peer's inputs and results, as written by peers/compare.py. With it, each workload
// runs on those inputs, and is timed only if it gives those results.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>
#include <string_view>

#include <benchmark/benchmark.h>

#include "workload.hpp"

namespace {

using namespace dodiff;

bool agree(const NDArray& ours, const NDArray& theirs, double tolerance) {
  if (ours.elementCount() != theirs.elementCount()) return false;
  const auto actual = ours.castTo(DataType::Float64).toVector<double>();
  const auto expected = theirs.castTo(DataType::Float64).toVector<double>();
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  return std::ranges::equal(actual, expected,
                            [&](double a, double b) { return std::abs(a - b) <= tolerance * largest; });
}

/// The peer's result k is that of its run k, counted from 0: a training step's loss falls from run to run.
/// Gradients, if it has any, are the outputs after the first.
void requirePeersResults(Plan& plan, const std::filesystem::path& folder, double tolerance) {
  for (int run = 0; run == 0 || exists(folder / ("result" + std::to_string(run))); ++run) {
    const auto file = folder / ("result" + std::to_string(run));
    plan.run();
    if (!agree(plan.output(0), loadIdx(file), tolerance))
      throw Error("our result differs from " + file.string());
  }
  for (int index = 0; exists(folder / ("gradient" + std::to_string(index))); ++index) {
    const auto file = folder / ("gradient" + std::to_string(index));
    if (!agree(plan.output(index + 1), loadIdx(file), tolerance))
      throw Error("our gradient differs from " + file.string());
  }
}

/// Freeing the graph and the plan is not timed.
void timeBuilding(benchmark::State& state, const bench::Workload& workload, const bench::Model& drawn) {
  while (state.KeepRunning()) {
    {
      bench::Model model = drawn.withEmptyGraph();
      const Plan plan = workload.build(model);
      state.PauseTiming();
    }
    state.ResumeTiming();
  }
}

void add(const bench::Workload& workload, const std::filesystem::path& inputs) {
  const auto folder = inputs.empty() ? inputs : inputs / workload.name;
  const auto run = [workload, folder, model = std::make_shared<bench::Model>(folder),
                    plan = std::make_shared<std::optional<Plan>>()](benchmark::State& state) {
    if (!*plan) {
      *plan = workload.build(*model);
      if (!folder.empty()) requirePeersResults(**plan, folder, workload.tolerance);
    }
    if (workload.timesBuilding) return timeBuilding(state, workload, *model);
    while (state.KeepRunning()) (*plan)->run();
  };
  benchmark::RegisterBenchmark(workload.name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  constexpr std::string_view option = "--inputs=";
  const bool hasInputs = argc == 2 && std::string_view(argv[1]).starts_with(option);
  if (!hasInputs && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const auto& workloads :
       {bench::coreOps(), bench::models(), bench::furtherModels(), bench::derivatives(), bench::scalars(),
        bench::tables(), bench::largerModels(hasInputs)}) {
    for (const bench::Workload& workload : workloads) add(workload, hasInputs ? argv[1] + option.size() : "");
  }
  bench::addGrowth();
  try {
    benchmark::RunSpecifiedBenchmarks();
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
