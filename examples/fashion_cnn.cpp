// A convolutional network on Fashion-MNIST. With --checkpoint it can be killed, and goes on when run again.

#include "command_line.hpp"
#include "fashion_data.hpp"

using namespace dodiff;

namespace {

SDVariable network(const SDVariable& images) {
  const layers::ConvOptions same = {.padding = Padding::Same, .initializer = initializers::heUniform()};
  auto x = cast(images, DataType::Float32) / 255;
  x = relu(maxPool2d(layers::conv2d(x, "conv1", 32, {3}, same), {2}));
  x = relu(maxPool2d(layers::conv2d(x, "conv2", 64, {3}, same), {2}));
  x = relu(layers::dense(mergeAxes(x, 1, 3), "fc1", 128));
  return layers::dense(dropout(x, 0.25), "fc2", 10);
}

void run(const Options& options) {
  const auto [training, validation] =
      splitData(loadFashion(options.at("data"), "train", options.number("examples")), 0.05);

  SameDiff sd;
  auto logits = network(sd.placeHolder("images", DataType::UInt8, {-1, 28, 28, 1}));
  auto labels = sd.placeHolder("labels", DataType::UInt8, {-1});

  TrainingConfig config = {.loss = sparseSoftmaxCrossEntropy(logits, labels),
                           .epochs = options.number("epochs"),
                           .batchSize = 64,
                           .validation = validation,
                           .metrics = {{"accuracy", accuracy(logits, labels)}},
                           .listeners = {progressBar()}};
  const std::int64_t steps = config.epochs * training.at("labels").elementCount() / config.batchSize + 1;
  config.updater = AdamW{.learningRate = 2e-3, .schedule = warmUp(steps / 20, cosineDecay(steps))};
  if (!options.at("checkpoint").empty())
    config.listeners.push_back(checkpoints(options.at("checkpoint"), {.everySteps = 200}));

  const History history = fit(sd, training, config);
  if (!options.at("history").empty()) saveHistory(history, options.at("history"));
  printAccuracy("test accuracy", logits, loadFashion(options.at("data"), "t10k"));
}

}  // namespace

int main(int argc, char** argv) {
  return runWith(
      argc, argv,
      {{"data", fashionFolder}, {"examples", "60000"}, {"epochs", "8"}, {"checkpoint", ""}, {"history", ""}},
      run);
}
