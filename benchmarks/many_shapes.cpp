// The memory and the time of plans for many shapes. `peak_bytes` is the process's, so run one of these at a
// time.

#include <benchmark/benchmark.h>
#include <dodiff/dodiff.hpp>
#include <sys/resource.h>

#include "workload.hpp"

namespace {

using namespace dodiff;

constexpr std::int64_t vocabulary = 96;
constexpr std::int64_t batchSize = 16;

void notePeak(benchmark::State& state) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["peak_bytes"] = 1024.0 * static_cast<double>(usage.ru_maxrss);
}

/// Batches of so many lengths in turn, down from the longest.
class Sentences final : public DataSource {
 public:
  Sentences(std::int64_t lengths, std::int64_t longest) : lengths_(lengths), longest_(longest) {}

  std::int64_t size() const override { return 2 * lengths_ * batchSize; }

  Arrays read(const BatchRequest& request) override {
    NDArray tokens = NDArray::zeros({batchSize, longest_ - batches_++ % lengths_}, DataType::Int64);
    for (std::uint64_t next = request.seed; std::int64_t& token : tokens.values<std::int64_t>())
      token = static_cast<std::int64_t>(next++ % vocabulary);
    return {{"tokens", tokens}};
  }

 private:
  std::int64_t lengths_, longest_, batches_ = 0;
};

/// Eight heads, with the gradients.
void longAttention(benchmark::State& state) {
  bench::Model model;
  Plan plan = bench::causalAttention(model, 8, state.range(), true);
  while (state.KeepRunning()) plan.run();
  notePeak(state);
}

/// Two causal blocks of width 128 with 4 heads.
void fitOnLengths(benchmark::State& state) {
  SameDiff sd;
  const SDVariable tokens = sd.placeHolder("tokens", DataType::Int64, {-1, -1});
  SDVariable x = layers::embedding(tokens, "tokens", vocabulary, 128);
  for (const char* block : {"first", "second"}) {
    const NameScope scope = sd.withNameScope(block);
    x += layers::multiHeadAttention(layers::layerNorm(x, "norm1"), "attention", 4, {.causal = true});
    x += layers::dense(gelu(layers::dense(layers::layerNorm(x, "norm2"), "up", 512)), "down", 128);
  }
  const SDVariable loss = sparseSoftmaxCrossEntropy(layers::dense(x, "head", vocabulary), tokens);
  Sentences sentences(state.range(0), state.range(1));
  while (state.KeepRunning()) fit(sd, sentences, {.loss = loss, .batchSize = batchSize});
  notePeak(state);
}

void evaluateInTurn(benchmark::State& state, const SDVariable& y, std::int64_t shortest) {
  std::vector<Arrays> feeds;
  while (std::ssize(feeds) < state.range(0))
    y.eval(feeds.emplace_back(Arrays{{"x", NDArray::normal({shortest + std::ssize(feeds), 64}, 1, 1)}}));
  for (std::size_t i = 0; state.KeepRunning(); ++i) y.eval(feeds[i % feeds.size()]);
  notePeak(state);
}

void smallEval(benchmark::State& state) {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 64});
  evaluateInTurn(state, softmax(layers::dense(tanh(layers::dense(x, "hidden", 8)), "out", 4)), 100);
}

/// Its arena is 0.5 GB.
void largeEval(benchmark::State& state) {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 64});
  evaluateInTurn(state, sum(matmul(softmax(matmul(x, transpose(x))), x)), 8000);
}

/// Reads a few rows of 100 MB that are computed from a constant.
void foldedConstant(benchmark::State& state) {
  SameDiff sd;
  const SDVariable table = sd.constant(NDArray::ones({400000, 64})) * 2;
  evaluateInTurn(state, gather(table, argmax(sd.placeHolder("x", DataType::Float32, {-1, 64}), 1)), 1);
}

BENCHMARK(fitOnLengths)
    ->Name("shapes/fit")
    ->ArgNames({"lengths", "longest"})
    ->Args({1, 64})
    ->Args({48, 64})
    ->Args({1, 512})
    ->Args({48, 512})
    ->Iterations(1)
    ->Unit(benchmark::kSecond);
BENCHMARK(longAttention)
    ->Name("shapes/attention")
    ->RangeMultiplier(4)
    ->Range(1024, 16384)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(smallEval)
    ->Name("shapes/small_eval")
    ->Arg(8)
    ->Arg(9)
    ->Arg(90)
    ->UseRealTime()
    ->Unit(benchmark::kMicrosecond);
BENCHMARK(largeEval)
    ->Name("shapes/large_eval")
    ->Arg(1)
    ->Arg(8)
    ->Arg(80)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(foldedConstant)
    ->Name("shapes/folded_constant")
    ->Arg(1)
    ->Arg(8)
    ->Arg(80)
    ->Unit(benchmark::kMicrosecond);

}  // namespace
