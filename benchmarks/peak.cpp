// The most Float32 arithmetic that the library's threads can do in a second: the bound of a matrix product.

#include <array>
#include <chrono>
#include <cstddef>

#include <benchmark/benchmark.h>
#include <dodiff/linalg/threads.hpp>

namespace {

#if defined(__AVX512F__)
constexpr std::size_t lanes = 16;
#elif defined(__AVX__)
constexpr std::size_t lanes = 8;
#else
constexpr std::size_t lanes = 4;
#endif

using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

// Enough to hide the latency of two FMA units, and few enough for 16 registers.
constexpr std::size_t chains = 12;
constexpr std::size_t chainLength = 10000;

/// Each chain has its own start, or the compiler would merge them.
[[gnu::noinline]] Vector multiplyAndAdd(float factor) {
  std::array<Vector, chains> values{};
  for (std::size_t i = 0; i < chains; ++i) values[i] += static_cast<float>(i);
  for (std::size_t step = 0; step < chainLength; ++step) {
#pragma GCC unroll chains
    for (Vector& value : values) value = value * factor + factor;
  }
  Vector total{};
  for (const Vector& value : values) total += value;
  return total;
}

/// Each thread gives its own rate, and Google Benchmark adds them up.
void peak(benchmark::State& state) {
  const volatile float factor = 0.5F;
  const auto start = std::chrono::steady_clock::now();
  while (state.KeepRunning()) benchmark::DoNotOptimize(multiplyAndAdd(factor));
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  state.counters["flops"] = 2.0 * lanes * chains * chainLength * state.iterations() / seconds.count();
}

BENCHMARK(peak)->Threads(dodiff::threadCount())->UseRealTime()->Unit(benchmark::kMicrosecond);

}  // namespace
