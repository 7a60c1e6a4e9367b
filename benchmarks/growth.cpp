// Jobs that touch part of an array, each at its usual size and at ten times it.

#include <benchmark/benchmark.h>

#include "workload.hpp"

namespace bench {
namespace {

using namespace dodiff;

using In = const SDVariables&;

Plan scatterUpdating(Model& model, std::int64_t rows) {
  const SDVariable table = model.state(NDArray::zeros({rows, 64}));
  const SDVariable ids = model.feed(model.integers({256}, rows, DataType::Int64));
  return model.updating({{table, scatterAdd(table, ids, model.feed(model.normal({256, 64})))}});
}

Plan cacheSlot(Model& model, std::int64_t slots) {
  const SDVariable cache = model.state(NDArray::zeros({8, slots, 64}));
  const SDVariable slot = model.state(NDArray::scalar(0));
  return model.updating({{cache, scatterUpdate(cache, slot, model.feed(model.normal({8, 64})), 1)},
                         {slot, mod(slot + 1, slots)}});
}

Plan rowSlices(Model& model, std::int64_t rows) {
  const SDVariable x = model.feed(model.normal({rows, 256}));
  SDVariable total = sum(square(stridedSlice(x, 0, {0, 1})));
  for (std::int64_t row = 1; row < rows; ++row) total += sum(square(stridedSlice(x, 0, {row, row + 1})));
  return model.withGradients(total, {x});
}

Plan gatherInScan(Model& model, std::int64_t rows, std::int64_t steps) {
  const SDVariable table = model.feed(model.normal({rows, 32}));
  const auto step = [&](In state, In id) { return Scanned{{tanh(state[0] + gather(table, id[0]))}, {}}; };
  const Scanned end = scan({model.feed(model.normal({32}))},
                           {model.feed(model.integers({steps}, rows, DataType::Int64))}, step);
  return model.withGradients(sum(end.carry[0]), {table});
}

/// Each row follows from the last.
Plan filling(Model& model, std::int64_t steps, bool withGradient) {
  const SDVariable gain = model.feed(model.normal({32}));
  const auto step = [&](In state, In row) {
    return Scanned{{scatterUpdate(state[0], row[0], tanh(gain * gather(state[0], row[0] - 1) + 1))}, {}};
  };
  const SDVariable rows = model.feed(NDArray::range(0, static_cast<double>(steps), 1, DataType::Int64));
  const SDVariable total = sum(scan({model.feed(NDArray::zeros({steps, 32}))}, {rows}, step).carry[0]);
  return withGradient ? model.withGradients(total, {gain}) : model.forward(total);
}

void initializing(benchmark::State& state, const Initializer& initializer) {
  while (state.KeepRunning())
    benchmark::DoNotOptimize(initializer({state.range(0), 64}, DataType::Float32, 1));
}

void timeAtTwoSizes(const std::string& name, std::int64_t usual,
                    const std::function<void(benchmark::State&)>& time) {
  benchmark::RegisterBenchmark(("growth/" + name).c_str(), time)
      ->Arg(usual)
      ->Arg(10 * usual)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void add(const std::string& name, std::int64_t usual,
         const std::function<Plan(Model&, std::int64_t)>& build) {
  timeAtTwoSizes(name, usual, [build](benchmark::State& state) {
    Model model;
    Plan plan = build(model, state.range(0));
    plan.run();
    while (state.KeepRunning()) plan.run();
    state.counters["arena_bytes"] = static_cast<double>(plan.describe().arenaBytes);
  });
}

}  // namespace

void addGrowth() {
  using Size = std::int64_t;
  add("embedding_sgd", 1000000,
      [](Model& model, Size rows) { return embeddingStep(model, rows, Sgd{0.01}); });
  add("embedding_lazy_adam", 1000000,
      [](Model& model, Size rows) { return embeddingStep(model, rows, Adam{}, true); });
  add("embedding_adam", 100000, [](Model& model, Size rows) { return embeddingStep(model, rows, Adam{}); });
  add("scatter_add", 1000000, scatterUpdating);
  add("cache_slot", 2048, cacheSlot);
  add("row_slices", 200, rowSlices);
  add("gather_in_scan/rows", 5000, [](Model& model, Size rows) { return gatherInScan(model, rows, 1000); });
  add("gather_in_scan/steps", 1000,
      [](Model& model, Size steps) { return gatherInScan(model, 5000, steps); });
  add("filling", 400, [](Model& model, Size steps) { return filling(model, steps, false); });
  add("filling_gradient", 400, [](Model& model, Size steps) { return filling(model, steps, true); });
  add("cumsum", 1000, [](Model& model, Size rows) {
    return model.forward(cumsum(model.feed(model.normal({rows, 1000})), 1));
  });
  add("cumprod", 1000, [](Model& model, Size rows) {
    return model.forward(cumprod(model.feed(model.normal({rows, 1000})), 1));
  });
  add("top_k", 50257, [](Model& model, Size length) {
    return model.forward(topK(model.feed(model.normal({16, length})), 50).values);
  });
  timeAtTwoSizes("normal_table", 100000,
                 [](benchmark::State& state) { initializing(state, initializers::normal(0.02)); });
  timeAtTwoSizes("uniform_table", 100000,
                 [](benchmark::State& state) { initializing(state, initializers::xavierUniform()); });
}

}  // namespace bench
