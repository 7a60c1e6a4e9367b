// What fit costs over a bare loop of run(), on the network and the sizes of Fashion-MNIST.

#include <algorithm>
#include <chrono>
#include <vector>

#include <benchmark/benchmark.h>
#include <dodiff/dodiff.hpp>

namespace {

using namespace dodiff;

constexpr std::int64_t examples = 60000;
constexpr std::int64_t batchSize = 128;

template <class Work>
double secondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The two take turns, an epoch each and from the same weights. `ratio` is the median of fit's time over the
/// loop's. fit differentiates, plans, shuffles and gathers; the loop has its plan already, and one batch.
void fitOverLoop(benchmark::State& state, DataType type) {
  SameDiff sd;
  const SDVariable draws = sd.placeHolder("draws", DataType::Float32, {-1, -1});
  const Arrays data = {
      {"images", cast(255 * sigmoid(draws), type).eval({{"draws", NDArray::normal({examples, 784}, 1, 0)}})},
      {"labels", argmax(draws, 1).eval({{"draws", NDArray::normal({examples, 10}, 1, 1)}})}};
  SDVariable x = cast(sd.placeHolder("images", type, {-1, 784}), DataType::Float32) / 255;
  x = relu(layers::dense(relu(layers::dense(x, "fc1", 256)), "fc2", 128));
  const SDVariable loss =
      sparseSoftmaxCrossEntropy(layers::dense(x, "fc3", 10), sd.placeHolder("labels", DataType::Int64, {-1}));

  Arrays batch;
  for (const auto& [name, array] : data) batch[name] = array.rows(0, batchSize);
  Plan step = sd.compile({.feeds = batch, .outputs = {loss}, .updates = minimize(loss, Adam{})});
  const auto loop = [&] {
    for (std::int64_t i = 0; i < examples / batchSize; ++i) step.run();
  };

  const Arrays start = getWeights(sd);
  const auto fromTheStart = [&](const auto& work) {
    setWeights(sd, start);
    resetUpdaters(sd);
    return secondsOf(work);
  };
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    const double bare = fromTheStart(loop);
    ratios.push_back(
        fromTheStart([&] { fit(sd, data, {.loss = loss, .batchSize = batchSize, .dropLast = true}); }) /
        bare);
  }
  std::ranges::sort(ratios);
  state.counters["ratio"] = ratios[ratios.size() / 2];
}

BENCHMARK_CAPTURE(fitOverLoop, bytes, DataType::UInt8)
    ->Name("fit/bytes")
    ->Iterations(31)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(fitOverLoop, floats, DataType::Float32)
    ->Name("fit/floats")
    ->Iterations(31)
    ->Unit(benchmark::kSecond);

}  // namespace
