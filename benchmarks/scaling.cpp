// What a plan costs to make, and how that grows with the graph and the batch.

#include <algorithm>
#include <chrono>
#include <string_view>

#include <benchmark/benchmark.h>

#include "layers.hpp"

namespace bench {
namespace {

using namespace dodiff;

/// Times the way from an empty graph to the end of the first step, of which `first_step_ms` is the step.
/// The arrays are drawn beforehand, by a build that is not timed, so the process is warm.
void timePlanning(benchmark::State& state, const std::function<Plan(Model&)>& build) {
  using Clock = std::chrono::steady_clock;
  Model drawn;
  state.counters["arena_bytes"] = static_cast<double>(build(drawn).describe().arenaBytes);
  std::chrono::duration<double, std::milli> firstSteps{};
  while (state.KeepRunning()) {
    const auto start = Clock::now();
    Model model = drawn.withEmptyGraph();
    Plan plan = build(model);
    const auto planned = Clock::now();
    plan.run();
    const auto end = Clock::now();
    state.SetIterationTime(std::chrono::duration<double>(end - start).count());
    firstSteps += end - planned;
  }
  state.counters["first_step_ms"] = {firstSteps.count(), benchmark::Counter::kAvgIterations};
}

void planning(benchmark::State& state, std::string_view name) {
  const std::vector<Workload> workloads = models();
  timePlanning(state, std::ranges::find(workloads, name, &Workload::name)->build);
}

Plan residualMlp(Model& model, std::int64_t layers, std::int64_t batch) {
  constexpr std::int64_t width = 64;
  SDVariable x = model.feed(model.normal({batch, width}));
  for (const Dense& layer : denseLayers(model, std::vector(layers + 1, width))) x += tanh(layer(x));
  return model.trainingStep(squaredError(x, model.feed(model.normal({batch, width}))));
}

void scaling(benchmark::State& state) {
  timePlanning(state, [&](Model& model) { return residualMlp(model, state.range(0), state.range(1)); });
}

BENCHMARK_CAPTURE(planning, tiny_mlp, "tiny_mlp")->UseManualTime()->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(planning, transformer, "transformer")->UseManualTime()->Unit(benchmark::kMillisecond);
BENCHMARK(scaling)
    ->Name("planning/residual_mlp")
    ->ArgNames({"layers", "batch"})
    ->ArgsProduct({{30, 300}, {64, 640}})
    ->Args({3000, 64})
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace bench
