// Trains a 784-256-128-10 network on Fashion-MNIST.

#include "command_line.hpp"
#include "fashion_data.hpp"

using namespace dodiff;

int main(int argc, char** argv) {
  return runWith(argc, argv, {{"data", fashionFolder}}, [](const Options& options) {
    const Arrays training = loadFashion(options.at("data"), "train");
    const Arrays test = loadFashion(options.at("data"), "t10k");

    SameDiff sd;
    auto images = sd.placeHolder("images", DataType::UInt8, {-1, 28, 28, 1});
    auto labels = sd.placeHolder("labels", DataType::UInt8, {-1});
    auto x = cast(mergeAxes(images, 1, 3), DataType::Float32) / 255;
    x = relu(layers::dense(x, "fc1", 256));
    x = relu(layers::dense(x, "fc2", 128));
    auto logits = layers::dense(x, "fc3", 10);

    const std::int64_t epochs = 5;
    const std::int64_t batchSize = 128;
    const std::int64_t steps = epochs * training.at("labels").elementCount() / batchSize + 1;
    fit(sd, training,
        {.loss = sparseSoftmaxCrossEntropy(logits, labels),
         .updater = Adam{.learningRate = 2e-3, .schedule = cosineDecay(steps)},
         .epochs = epochs,
         .batchSize = batchSize,
         .listeners = {progressBar()}});
    printAccuracy("test accuracy", logits, test);
  });
}
