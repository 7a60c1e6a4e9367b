// Trains a 784-256-128-10 network on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017).

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <dodiff/dodiff.hpp>
#include <unistd.h>

using namespace dodiff;

namespace {

constexpr std::int64_t pixels = 784;
constexpr std::int64_t batchSize = 128;

/// Reads "train" or "t10k", gzipped or not, as feeds.
Arrays loadSplit(const std::filesystem::path& folder, const std::string& split) {
  const auto load = [&](const std::string& name) {
    NDArray array = loadIdx(folder / (exists(folder / name) ? name : name + ".gz"));
    if (array.dataType() != DataType::UInt8) throw Error(name + " must hold unsigned bytes");
    return array;
  };
  const NDArray images = load(split + "-images-idx3-ubyte");
  const NDArray labels = load(split + "-labels-idx1-ubyte").reshape({-1});
  if (images.shape() != Shape{labels.elementCount(), 28, 28} || labels.elementCount() < batchSize) {
    throw Error("the " + split +
                " files must hold at least 128 images of 28 by 28 pixels, and a label for each");
  }
  return {{"images", images.reshape({-1, pixels})}, {"labels", labels}};
}

SDVariable dense(const SDVariable& x, const std::string& name, std::int64_t width) {
  SameDiff& sd = x.sameDiff();
  const NameScope scope = sd.withNameScope(name);
  const std::int64_t inputs = x.shape()[1];
  const double stddev = std::sqrt(2.0 / static_cast<double>(inputs));
  const SDVariable w = sd.var("w", NDArray::normal({inputs, width}, stddev, width));
  return biasAdd(matmul(x, w), sd.var("b", NDArray::zeros({width})));
}

/// Copies the chosen examples into the batch's arrays, which the plan reads.
void fillBatch(const Arrays& data, std::span<const std::int64_t> chosen, Arrays& batch) {
  for (auto& [name, array] : batch) {
    const std::int64_t width = array.elementCount() / batchSize;
    const auto from = data.at(name).values<std::uint8_t>();
    auto to = array.values<std::uint8_t>().begin();
    for (const std::int64_t example : chosen) to = std::copy_n(from.begin() + example * width, width, to);
  }
}

/// Redraws one line on a terminal; elsewhere, prints only the finished line.
void showProgress(std::size_t epoch, std::size_t epochs, double done, double loss) {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  if (!terminal && done < 1) return;
  constexpr std::size_t width = 30;
  const auto filled = static_cast<std::size_t>(done * width);
  std::cout << (terminal ? "\r" : "") << "epoch " << epoch << '/' << epochs << " ["
            << std::string(filled, '#') << std::string(width - filled, '.') << "] loss "
            << std::setprecision(4) << loss << (done < 1 ? "" : "\n") << std::flush;
}

void train(const SDVariable& loss, const Arrays& data) {
  Arrays batch = {{"images", NDArray::zeros({batchSize, pixels}, DataType::UInt8)},
                  {"labels", NDArray::zeros({batchSize}, DataType::UInt8)}};
  std::vector<std::int64_t> order(data.at("labels").elementCount());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(0);
  const std::size_t steps = order.size() / batchSize;

  const std::vector rates = {1e-3, 1e-3, 1e-3, 5e-4, 1e-4};  // one for each epoch
  for (std::size_t epoch = 0; epoch < rates.size(); ++epoch) {
    // Adam's state lives in the graph, so each new plan goes on where the last one stopped.
    Plan plan = loss.sameDiff().compile(
        {.feeds = batch, .outputs = {loss}, .updates = minimize(loss, Adam{rates[epoch]})});
    std::ranges::shuffle(order, random);
    double total = 0;
    for (std::size_t step = 1; step <= steps; ++step) {
      fillBatch(data, std::span(order).subspan((step - 1) * batchSize, batchSize), batch);
      plan.run();
      total += plan.output(0).item<float>();
      if (step % 16 == 0 || step == steps) {
        showProgress(epoch + 1, rates.size(), static_cast<double>(step) / steps, total / step);
      }
    }
  }
}

void run(const std::filesystem::path& folder) {
  const Arrays training = loadSplit(folder, "train");
  const Arrays test = loadSplit(folder, "t10k");

  SameDiff sd;
  const SDVariable images = sd.placeHolder("images", DataType::UInt8, {-1, pixels});
  const SDVariable labels = sd.placeHolder("labels", DataType::UInt8, {-1});
  const SDVariable x = cast(images, DataType::Float32) / 255;
  const SDVariable logits = dense(relu(dense(relu(dense(x, "fc1", 256)), "fc2", 128)), "fc3", 10);
  const SDVariable accuracy =
      mean(cast(argmax(logits, 1) == cast(labels, DataType::Int64), DataType::Float32));

  std::cout << std::fixed;
  const auto start = std::chrono::steady_clock::now();
  train(sparseSoftmaxCrossEntropy(logits, labels), training);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cout << std::setprecision(1) << "trained in " << time.count() << " s on " << threadCount()
            << " threads\n";
  const float share = accuracy.eval(test).item<float>();
  std::cout << "test accuracy: " << 100 * share << "%\n";
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (!arguments.empty() && (arguments.size() != 2 || arguments[0] != "--data")) {
    std::cerr << "usage: fashion_mnist [--data DIR]\n";
    return 2;
  }
  try {
    run(arguments.empty() ? "/usr/share/datasets/fashion-mnist" : arguments[1]);
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
