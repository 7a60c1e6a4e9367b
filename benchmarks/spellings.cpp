// What the short spellings cost: arithmetic on arrays, and Real beside the same graph written by hand.

#include <benchmark/benchmark.h>

#include "small_models.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using namespace dodiff;

using In = const NDArray&;

void onArrays(benchmark::State& state, NDArray (*operation)(In a, In b)) {
  const NDArray a = NDArray::normal({4, 4}, 1, 1);
  const NDArray b = NDArray::normal({4, 4}, 1, 2);
  while (state.KeepRunning()) benchmark::DoNotOptimize(operation(a, b));
}

/// Each call has a shape that is new, and so prepares its kernel. The arrays are empty, to time that alone.
void onNewShapes(benchmark::State& state) {
  static std::int64_t rows = 0;
  while (state.KeepRunning()) {
    const NDArray a = NDArray::zeros({++rows, 0});
    benchmark::DoNotOptimize(a + a);
  }
}

/// The Jacobian of a camera's projection.
void projection(benchmark::State& state, SDVariable (*pixelOf)(const SDVariable& parameters)) {
  Model model;
  const SDVariable parameters = model.doubles({12});
  Plan plan = model.forward(jacobian(pixelOf(parameters), parameters));
  while (state.KeepRunning()) plan.run();
}

SDVariable byHand(const SDVariable& parameters) {
  const auto [u, v] = projected(unstack(parameters).data());
  return stackAlong({u, v});
}

SDVariable byReals(const SDVariable& parameters) {
  const auto [u, v] = projected(toReals(parameters).data());
  return fromReals(parameters.sameDiff(), {u, v});
}

NDArray added(In a, In b) { return a + b; }
NDArray multiplied(In a, In b) { return matmul(a, b); }
NDArray summed(In a, In /*b*/) { return sum(a, 0); }
NDArray indexed(In a, In /*b*/) { return a[{Slice{}, -1}]; }
NDArray computed(In a, In b) {
  return compute([](auto& x, auto& y) { return tanh(x + y); }, a, b);
}

BENCHMARK_CAPTURE(onArrays, add, added)->Name("spellings/add");
BENCHMARK_CAPTURE(onArrays, matmul, multiplied)->Name("spellings/matmul");
BENCHMARK_CAPTURE(onArrays, sum, summed)->Name("spellings/sum");
BENCHMARK_CAPTURE(onArrays, brackets, indexed)->Name("spellings/brackets");
BENCHMARK_CAPTURE(onArrays, compute, computed)->Name("spellings/compute");
BENCHMARK(onNewShapes)->Name("spellings/add_new_shape");
BENCHMARK_CAPTURE(projection, hand, byHand)->Name("spellings/jacobian_by_hand");
BENCHMARK_CAPTURE(projection, reals, byReals)->Name("spellings/jacobian_by_reals");

}  // namespace
}  // namespace bench
